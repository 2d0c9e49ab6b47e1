/* SPDX-License-Identifier: MIT */
/*
 * dotnet-trace charges a sample with all the time up to its thread's next one. So a thread that
 * is not sampled again after a period gets a marker there, which ends its burst.
 */
#pragma once

#include "user/profiler/rows/rows.h"

struct rt_burst_end {
	struct rt_moment moment;
	uint64_t deadline; /* for a late sample to go on with the burst */
};

/* A zeroed one is empty. */
struct rt_bursts {
	rt_vector(struct rt_burst_end) ends; /* by time: about one for each CPU */
	uint64_t known;			     /* the timeline has every sample up to this time */
	uint64_t floor;			     /* rows have been written up to this time */
};

/* The thread's burst goes on for @length after @sampled. */
void rt_bursts_extend(struct rt_bursts *bursts, const struct rt_moment *sampled, uint64_t length);
/*
 * Ends the bursts that are over by @time. @timeline from @next on shows which go on. Where it
 * cannot tell yet, the marker is put off to a later call, and comes out a little late.
 */
void rt_bursts_end(struct rt_bursts *bursts, struct rt_rows *rows, uint64_t time,
		   const rt_timeline *timeline, size_t next);
