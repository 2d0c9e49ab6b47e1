/* SPDX-License-Identifier: MIT */
/*
 * dotnet-trace charges a sample with all the time up to its thread's next one. So a thread that
 * is not sampled again after a period gets a marker there, which ends its burst.
 */
#pragma once

#include "user/profiler/rows.h"

/* A zeroed one is empty. */
struct rt_bursts {
	struct nt_buffer ends; /* struct rt_moment by time: about one for each CPU */
};

/* How late a sample may be and still go on with its burst. */
uint64_t rt_bursts_slack(uint64_t period);

void rt_bursts_extend(struct rt_bursts *bursts, const struct rt_moment *sampled, uint64_t period);
/* Ends the bursts that are over by @time. @timeline from @next on shows which go on. */
void rt_bursts_end(struct rt_bursts *bursts, struct rt_rows *rows, uint64_t time,
		   const struct rt_timeline *timeline, size_t next);
void rt_bursts_free(struct rt_bursts *bursts);
