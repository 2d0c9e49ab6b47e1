/* SPDX-License-Identifier: MIT */
/* Takes samples with bpf/sampler.bpf.c. */
#pragma once

#include "user/profiler/timeline.h"
#include "user/session/profiler.h"

struct rt_sampler;

/*
 * Call rt_refuse_bpf() first: where bpf() is denied, libbpf takes the kernel for an old one and
 * raises RLIMIT_MEMLOCK. Close @sampler also if this fails.
 */
int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    char why[RT_WHY_SIZE]);
/* Adds the samples so far to @timeline. Returns how many were dropped since the last call. */
uint64_t rt_sampler_collect(struct rt_sampler *sampler, struct rt_timeline *timeline);
/* Covers the CPUs that have come online. */
int rt_sampler_refresh(struct rt_sampler *sampler);
void rt_sampler_stop(struct rt_sampler *sampler);
void rt_sampler_close(struct rt_sampler *sampler);
