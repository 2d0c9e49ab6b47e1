/* SPDX-License-Identifier: MIT */
/* Live streams: plain version 6 segments, back to back on a connection. */
#pragma once

#include "user/tools/collector/state.h"

/* Stores what comes until @socket ends or falls silent. @peer names a trace that names no host. */
void rt_live_serve(struct rt_collector *collector, int socket, const char *peer);
/* Ends and counts a live segment, and closes @fd. If this fails, retention tries again. */
int rt_live_end(struct rt_collector *collector, const struct rt_name *name, int fd,
		const char *cause);
