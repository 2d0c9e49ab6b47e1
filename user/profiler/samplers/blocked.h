/* SPDX-License-Identifier: MIT */
/*
 * The threads that are blocked. A stack can be read only as its thread leaves the CPU, so its
 * sample waits here to learn how long it stands for.
 */
#pragma once

#include "user/profiler/processes/timeline.h"

/* Set @time_offset and leave the rest zero. */
struct rt_blocked {
	int64_t time_offset;
	void *by_tid;
	uint64_t lost;
};

void rt_blocked_begin(struct rt_blocked *blocked, const struct rt_sample *sample, size_t size);
/* Adds the thread's sample to @timeline. */
void rt_blocked_end(struct rt_blocked *blocked, const struct rt_resumption *resumption,
		    rt_timeline *timeline);
/* Ends them all at @time, on the kernel's clock. Without a @timeline, just forgets them. */
void rt_blocked_end_all(struct rt_blocked *blocked, uint64_t time, rt_timeline *timeline);
