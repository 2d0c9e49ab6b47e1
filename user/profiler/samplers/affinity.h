/* SPDX-License-Identifier: MIT */
/*
 * Runs the clocks only on the CPUs that some thread in scope may use, by its affinity and cpuset.
 * A look at those stops a clock. To start one cannot wait for a look: bpf/affinity.h wakes a thread
 * of ours for that. Neither it nor its tracepoints are there until a first clock is to stop.
 */
#pragma once

#include "user/profiler/perf_listener.h"
#include "user/profiler/samplers/bpf_object.h"
#include "user/profiler/samplers/clocks.h"

#define RT_AFFINITY_LINKS 3

/* Set the first four and leave the rest zero. */
struct rt_affinity {
	struct sampler_bpf *bpf;
	const struct rt_profiler_config *config;
	int cgroup; /* its folder, in that scope */
	struct rt_clocks clocks;
	struct rt_perf_listener listener; /* its lock guards the clocks */
	struct ring_buffer *claims;
	struct bpf_link *links[RT_AFFINITY_LINKS];
	bool tried; /* to start the listener */
	uint64_t next_look;
};

/* Starts the clocks, and at later calls those of CPUs that have come online. */
int rt_affinity_refresh(struct rt_affinity *affinity);
/* Looks at the affinities, if that is due. */
void rt_affinity_follow(struct rt_affinity *affinity);
/* May be called twice. */
void rt_affinity_stop(struct rt_affinity *affinity);
