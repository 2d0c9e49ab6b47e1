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

/* Timers take over the perf events that are in @out already. A failure leaves @out as it is. */
static int open_sampler(const struct rt_sampler_ops *ops, struct rt_sampler **out,
			const struct rt_profiler_config *config, char *why)
{
	struct rt_sampler *sampler = calloc(1, ops->size);
	int err;

	if (!sampler)
		return rt_refuse_step(-ENOMEM, "start the sampler", why);
	*sampler = (struct rt_sampler){ ops, .perf = *out };
	err = ops->start(sampler, config, why);
	if (err) {
		sampler->perf = NULL;
		ops->close(sampler);
	} else {
		*out = sampler;
	}
	return err;
}

/* Adds the reason for a failure to those in @why, without repeating a remedy. */
static int try(const struct rt_sampler_ops *ops, struct rt_sampler **sampler,
	       const struct rt_profiler_config *config, char *why)
{
	size_t used = strlen(why);
	char reason[RT_WHY_SIZE], *remedy;
	int err = open_sampler(ops, sampler, config, reason);

	remedy = err ? strstr(reason, "): ") : NULL;
	if (remedy && strstr(why, remedy))
		remedy[1] = '\0';
	if (err)
		snprintf(why + used, RT_WHY_SIZE - used, "%s%.*s", used ? "; " : "",
			 RT_WHY_SIZE - 3, reason);
	return err;
}

int rt_sampler_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
		    char method[RT_METHOD_SIZE], char why[RT_WHY_SIZE])
{
	/* No timer can be put into a process that runs already. */
	bool may_time = config->scope != RT_SCOPE_PROCESS && !config->no_timers;
	char reasons[RT_WHY_SIZE] = "";
	int err = -EPERM;

	/* BPF is run by perf events. */
	if (config->no_bpf || config->no_perf)
		rt_refuse(err, reasons, "RINGTRACE_DISABLE names %s",
			  config->no_perf ? "perf" : "bpf");
	else
		err = try(&rt_bpf_sampler, sampler, config, reasons);
	if (err && needs_bpf(config))
		return rt_refuse(err, why, "%s needs BPF: %s", needs_bpf(config), reasons);
	if (err && !config->no_perf) {
		err = try(&rt_perf_sampler, sampler, config, reasons);
		if (!err && (*sampler)->user_only && may_time)
			open_sampler(&rt_timer_sampler, sampler, config, (char[RT_WHY_SIZE]){ 0 });
	}
	if (err && may_time)
		err = try(&rt_timer_sampler, sampler, config, reasons);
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
