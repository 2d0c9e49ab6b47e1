/* SPDX-License-Identifier: MIT */
/*
 * Waits for clients at every port, and serves their commands. No client can hold up another:
 * nothing blocks, and a session's start has a thread of its own.
 */
#pragma once

#include <pthread.h>

#include "user/library/diagnostics/server.h"

/* When they are all taken, the oldest that has sent no command makes room. */
#define RT_MAX_CONNECTIONS 64

struct rt_connection {
	struct rt_port *port; /* NULL while the connection is free */
	uint64_t deadline;    /* for its command; UINT64_MAX for none */
	struct rt_call call;
	pthread_t starter;
	bool starting; /* the call is @starter's until it is joined */
	bool served;
};

extern struct rt_loop {
	const struct rt_server_host *host;
	bool stopping;
	int wake; /* an eventfd, written when that is set or a starter is done */
	struct rt_connection conns[RT_MAX_CONNECTIONS];
} rt_loop;

void *rt_loop_run(void *unused);
