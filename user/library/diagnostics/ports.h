/* SPDX-License-Identifier: MIT */
/* Where the server meets clients: its socket in TMPDIR, then those of DOTNET_DiagnosticPorts. */
#pragma once

#include <stdint.h>

#include "user/library/diagnostics/listener.h"

#define RT_MAX_PORTS 17

struct rt_port {
	struct rt_socket_file socket;
	bool listens; /* else we connect to the client */
	bool suspended;
	int fd;		    /* that it listens on, or -1 */
	uint64_t next_call; /* when to connect; UINT64_MAX if there is no need */
	uint64_t pause;	    /* before that, after a failure */
};

extern struct rt_port rt_ports[RT_MAX_PORTS];
extern unsigned rt_port_count;

#define for_each_port(port) \
	for (struct rt_port *port = rt_ports; (port) < rt_ports + rt_port_count; (port)++)

/* Reads the variables. Not while the server runs. */
void rt_ports_configure(void);
/* In the child of a fork: keeps the first port alone, for a socket of the child's own. */
void rt_ports_forget(void);

/* Logs those that cannot be opened. False if none can. */
bool rt_ports_open(void);
/* Whether a port holds the program back until its client sends ResumeRuntime. */
bool rt_ports_suspended(void);
void rt_ports_unlink(void);

/* Returns a connection, or -errno. */
int rt_port_dial(struct rt_port *port);
/* Its connection is used up or has failed, so it is to make another, @at_once or after a pause. */
void rt_port_call_again(struct rt_port *port, bool at_once);
