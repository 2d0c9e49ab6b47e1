/* SPDX-License-Identifier: MIT */
/* Perf events and timers as one sampler, each for the time that the other misses. */
#pragma once

#include "user/profiler/samplers/sampler.h"

/* Returns a sampler that has taken @perf over and adds timers to it, or @perf if they fail. */
struct rt_sampler *rt_pair_with_timers(struct rt_sampler *perf,
				       const struct rt_profiler_config *config);
