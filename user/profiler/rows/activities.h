/* SPDX-License-Identifier: MIT */
/* The activity of each sample: as its sampler read it, or else by the moves of its thread. */
#pragma once

#include "user/base/dict.h"
#include "user/profiler/samplers/sampler.h"

/* A zeroed one is ready. */
struct rt_activities {
	struct rt_buffer moves; /* in time order, unless @unsorted */
	size_t made;		/* how many of them are past */
	bool unsorted;
	uint64_t count;
	struct rt_dict threads; /* by pid and tid, to the activity */
	uint32_t kept;		/* threads, by the last sweep */
	struct nt_labels labels;
};

/* Takes a submitted RT_SAMPLE_OFFSET or RT_SAMPLE_MOVE. False for any other kind. */
bool rt_activities_take(struct rt_activities *activities, struct rt_sampler *sampler,
			const struct rt_sample *notice);
/* No sample from before @time is to come. */
void rt_activities_reach(struct rt_activities *activities, uint64_t time);
/* NULL outside any activity. Good until the next call. */
const struct nt_labels *rt_activities_labels(struct rt_activities *activities,
					     const struct rt_timeline_event *sampled);
void rt_activities_free(struct rt_activities *activities);
