// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/profiler/samplers/refusal.h"

/* What was asked for that nothing but BPF can give, or NULL. */
static const char *needs_bpf(const struct rt_profiler_config *config)
{
	if (config->scope == RT_SCOPE_CGROUP)
		return "sampling a cgroup";
	if (config->scope == RT_SCOPE_ALL)
		return "sampling every process";
	return config->hz ? NULL : "off-CPU time";
}

static struct rt_sampler *create(const struct rt_sampler_ops *ops)
{
	struct rt_sampler *sampler = calloc(1, ops->size);

	if (sampler)
		sampler->ops = ops;
	return sampler;
}

/* Timers take over the perf events that are in @out already. A failure leaves @out as it is. */
static int start(struct rt_sampler *sampler, struct rt_sampler **out,
		 const struct rt_profiler_config *config, char *why)
{
	int err;

	if (!sampler) {
		rt_refuse_step(-ENOMEM, "start the sampler", why);
		return -ENOMEM;
	}
	sampler->perf = *out;
	err = sampler->ops->start(sampler, config, why);
	if (err) {
		sampler->perf = NULL;
		sampler->ops->close(sampler);
	} else {
		*out = sampler;
	}
	return err;
}

/* Adds the reason for a failure to those in @why, without repeating a remedy. */
static int try(struct rt_sampler *sampler, struct rt_sampler **out,
	       const struct rt_profiler_config *config, char *why)
{
	size_t used = strlen(why);
	char reason[RT_WHY_SIZE], *remedy;
	int err = start(sampler, out, config, reason);

	remedy = err ? strstr(reason, "): ") : NULL;
	if (remedy && strstr(why, remedy))
		remedy[1] = '\0';
	if (err)
		snprintf(why + used, RT_WHY_SIZE - used, "%s%.*s", used ? "; " : "",
			 RT_WHY_SIZE - 3, reason);
	return err;
}

/* BPF is run by perf events. */
static bool may_use_bpf(const struct rt_profiler_config *config)
{
	return !config->passive && !config->no_bpf && !config->no_perf;
}

struct rt_sampler *rt_sampler_prepare(const struct rt_profiler_config *config)
{
	struct rt_sampler *sampler = may_use_bpf(config) ? create(&rt_bpf_sampler) : NULL;

	if (sampler)
		rt_bpf_sampler_prepare(sampler, config);
	return sampler;
}

int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    bool interpreted, char method[RT_METHOD_SIZE], char why[RT_WHY_SIZE])
{
	/* No timer can be put into a process that runs already. */
	bool may_time = config->scope != RT_SCOPE_PROCESS && !config->no_timers;
	struct rt_sampler *bpf = *sampler;
	char reasons[RT_WHY_SIZE] = "";
	int err = -EPERM;

	*sampler = NULL;
	if (!may_use_bpf(config))
		rt_refuse(err, reasons, "RINGTRACE_DISABLE names %s",
			  config->no_perf ? "perf" : "bpf");
	else
		err = try(bpf, sampler, config, reasons);
	if (err && needs_bpf(config))
		return rt_refuse(err, why, "%s needs BPF: %s", needs_bpf(config), reasons);
	/* Perf events copy only the stack, where an interpreter's frames are not. */
	if (err && !config->no_perf && !(interpreted && may_time)) {
		err = try(create(&rt_perf_sampler), sampler, config, reasons);
		if (!err && (*sampler)->user_only && may_time)
			start(create(&rt_timer_sampler), sampler, config, (char[RT_WHY_SIZE]){ 0 });
	}
	if (err && may_time)
		err = try(create(&rt_timer_sampler), sampler, config, reasons);
	if (err)
		return rt_refuse(err, why, "%s", reasons);
	snprintf(method, RT_METHOD_SIZE, "%s%s%s", (*sampler)->method, *reasons ? ": " : "",
		 reasons);
	return 0;
}

bool rt_sampler_deliver(rt_timeline *timeline, const struct rt_sample *sample, size_t size,
			int64_t time_offset)
{
	struct rt_sample *copy = malloc(size);

	if (!copy)
		return false;
	memcpy(copy, sample, size);
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the timeline takes it over
	return rt_timeline_add(timeline,
			       &(struct rt_timeline_event){ sample->time + time_offset, RT_SAMPLED,
							    (pid_t)sample->pid, .sample = copy });
}
