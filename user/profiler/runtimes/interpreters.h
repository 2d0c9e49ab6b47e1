/* SPDX-License-Identifier: MIT */
/* Tells the sampler which processes are interpreters, and the user where that is of no use. */
#pragma once

#include "user/profiler/processes/processes.h"
#include "user/profiler/samplers/sampler.h"

/* Set the first two and leave the rest zero. */
struct rt_interpreters {
	struct rt_sampler *sampler; /* may be NULL */
	const struct rt_profiler_config *config;
	bool advised;
};

/* For a @module that is mapped in @image, or that will be run if that is NULL. */
void rt_interpreters_add(struct rt_interpreters *interpreters, const struct rt_module *module,
			 const struct rt_image *image);
/* For all that @timeline tells of: its replay may wait, and frames are saved only from now on. */
void rt_interpreters_look_ahead(struct rt_interpreters *interpreters, const rt_timeline *timeline);
/* For a @process with a sample in @module's loop, whose frames the sampler has not saved. */
void rt_interpreters_missed(struct rt_interpreters *interpreters, const struct rt_process *process,
			    const struct rt_module *module);
