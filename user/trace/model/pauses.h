/* SPDX-License-Identifier: MIT */
/* Sums up the times for which .NET stopped its threads to collect garbage. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/map.h"

struct rt_suspension {
	int64_t start;
	bool open;
};

/* Zeroed at first. Times are in ns. */
struct rt_pauses {
	uint64_t count, total, longest;
	rt_map(struct rt_suspension) open; /* by process for a collection, else by thread */
};

/* Takes a GC/SuspendEEStart or a GC/RestartEEStop of process @pid. Returns 0 or -errno. */
int rt_pauses_take(struct rt_pauses *pauses, uint64_t pid, const struct nt_read_event *event);
