// SPDX-License-Identifier: MIT
#include "user/profiler/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/profiler/refusal.h"

/* The best first. */
static const struct rt_sampler_ops *const samplers[] = { &rt_bpf_sampler };

int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    char method[RT_METHOD_SIZE], char why[RT_WHY_SIZE])
{
	char later_why[RT_WHY_SIZE];
	int first_err = 0;

	for (size_t i = 0; i < sizeof(samplers) / sizeof(const void *); i++) {
		int err = config->no_bpf ? rt_refuse(-EPERM, why, "RINGTRACE_DISABLE names bpf")
					 : samplers[i]->open(sampler, config, i ? later_why : why);

		if (!err) {
			snprintf(method, RT_METHOD_SIZE, "%s%s%s", (*sampler)->method,
				 i ? ": " : "", i ? why : "");
			return 0;
		}
		first_err = first_err ?: err;
	}
	return first_err;
}

bool rt_sampler_deliver(struct rt_timeline *timeline, const struct rt_sample *sample, size_t size,
			int64_t time_offset)
{
	struct rt_happening happening = {
		.time = sample->time + time_offset,
		.kind = RT_SAMPLED,
		.pid = (pid_t)sample->pid,
		.sample = malloc(size),
	};

	if (!happening.sample)
		return false;
	memcpy(happening.sample, sample, size);
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the timeline takes it over
	return rt_timeline_add(timeline, &happening);
}
