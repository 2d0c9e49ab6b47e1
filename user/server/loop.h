/* SPDX-License-Identifier: MIT */
/* Waits for clients at every port, and serves their commands one at a time. */
#pragma once

#include "user/server/server.h"

/* When they are all taken, the oldest that has sent no command makes room. */
#define RT_MAX_LINES 64

struct rt_line {
	struct rt_port *port; /* NULL while the line is free */
	uint64_t deadline;    /* for its command; UINT64_MAX for none */
	struct rt_call call;
};

struct rt_loop {
	const struct rt_server_host *host;
	bool stopping;
	int stop; /* a descriptor that is readable from then on */
	struct rt_line lines[RT_MAX_LINES];
};

void rt_loop_run(struct rt_loop *loop);
