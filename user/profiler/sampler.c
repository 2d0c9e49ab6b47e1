// SPDX-License-Identifier: MIT
#include "user/profiler/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/profiler/refusal.h"

static int refuse_disabled(const struct rt_profiler_config *config, char *why)
{
	if (!config->no_bpf && !config->no_perf)
		return 0;
	return rt_refuse(-EPERM, why, "RINGTRACE_DISABLE names %s",
			 config->no_bpf ? "bpf" : "perf");
}

/* What was asked for that nothing but BPF can give, or NULL. */
static const char *needs_bpf(const struct rt_profiler_config *config)
{
	if (config->scope == RT_SCOPE_CGROUP)
		return "sampling a cgroup";
	if (config->scope == RT_SCOPE_ALL)
		return "sampling every process";
	return config->hz ? NULL : "off-CPU time";
}

static int refuse_both(int err, const struct rt_profiler_config *config, const char *no_bpf,
		       const char *no_perf, char *why)
{
	if (needs_bpf(config))
		return rt_refuse(err, why, "%s needs BPF: %s", needs_bpf(config), no_bpf);
	if (config->no_perf)
		return rt_refuse(err, why, "%s%s", no_bpf, config->no_bpf ? " and perf" : "");
	return rt_refuse(err, why, "%s; %s", no_bpf, no_perf);
}

int rt_sampler_refuse(int err, const struct rt_profiler_config *config, char why[RT_WHY_SIZE])
{
	char no_bpf[RT_WHY_SIZE], no_perf[RT_WHY_SIZE];

	if (!refuse_disabled(config, no_bpf) && !rt_refuse_bpf(no_bpf))
		return rt_refuse_step(err, "open a perf event", why);
	rt_refuse_perf(err, config, no_perf);
	return refuse_both(err, config, no_bpf, no_perf, why);
}

int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    char method[RT_METHOD_SIZE], char why[RT_WHY_SIZE])
{
	char no_bpf[RT_WHY_SIZE], no_perf[RT_WHY_SIZE] = "";
	int err = refuse_disabled(config, no_bpf) ?: rt_bpf_sampler.open(sampler, config, no_bpf);

	if (!err) {
		snprintf(method, RT_METHOD_SIZE, "%s", (*sampler)->method);
		return 0;
	}
	if (needs_bpf(config) || config->no_perf || rt_perf_sampler.open(sampler, config, no_perf))
		return refuse_both(err, config, no_bpf, no_perf, why);
	snprintf(method, RT_METHOD_SIZE, "%s: %s", (*sampler)->method, no_bpf);
	return 0;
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
