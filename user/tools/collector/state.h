/* SPDX-License-Identifier: MIT */
/* What the collector's threads share. */
#pragma once

#include <poll.h>

#include "user/tools/collector/collector.h"
#include "user/tools/collector/store.h"

struct rt_collector {
	struct rt_collector_options options;
	struct rt_store store;
	struct MHD_Daemon *http;
	int stop; /* an eventfd that is readable once it is time to end */

	_Atomic uint64_t own_connections; /* not HTTP's: live streams, and those with no byte yet */
	_Atomic uint64_t streams;
	_Atomic uint64_t received_bytes;
	_Atomic uint64_t whole_live, cut_live;
	_Atomic uint64_t deleted_segments, deleted_bytes;
};

/* Waits up to @ms for it. */
static inline bool rt_collector_stops(const struct rt_collector *collector, int ms)
{
	return poll(&(struct pollfd){ collector->stop, POLLIN, 0 }, 1, ms) > 0;
}
