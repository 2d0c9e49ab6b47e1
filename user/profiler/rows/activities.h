/* SPDX-License-Identifier: MIT */
/* The activity of each sample: as its sampler read it, or else by the moves of its thread. */
#pragma once

#include "user/base/map.h"
#include "user/profiler/samplers/sampler.h"

struct rt_thread_activity {
	uint32_t pid, tid;
	__u64 words[RT_ACTIVITY_WORDS];
};

struct rt_activity_move {
	uint64_t time, number;
	struct rt_thread_activity
		to; /* with a tid of 0, all of the process's threads leave their spans */
};

/* A zeroed one is ready. */
struct rt_activities {
	rt_vector(struct rt_activity_move) moves; /* a priority queue: they come ring by ring */
	uint64_t count;
	rt_map(struct rt_thread_activity) threads; /* by pid and tid */
	uint32_t kept;				   /* threads, by the last sweep */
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
