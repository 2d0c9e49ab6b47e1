// SPDX-License-Identifier: MIT
/*
 * sampler ───┐               ┌─ changes ─▶ processes ─▶ mappings ─▶ modules ─▶ symbols
 *            ├─▶ timeline ───┤
 * sideband ──┘               └─ samples ─▶ stack ─▶ rows and bursts ─▶ the session's output
 */
#include "user/session/profiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/include/ringtrace.h"
#include "user/profiler/bursts.h"
#include "user/profiler/host.h"
#include "user/profiler/refusal.h"
#include "user/profiler/sampler.h"
#include "user/profiler/sideband.h"

#define UPKEEP_INTERVAL RT_SECOND
#define NAMES_PATIENCE                                                            \
	(5 * RT_SECOND) /* then a sample goes out without the names that it lacks \
			 */

struct rt_profiler {
	struct rt_profiler_config config;
	struct rt_modules *modules;
	struct rt_sideband *sideband;
	struct rt_sampler *sampler;
	struct rt_timeline timeline;
	struct rt_processes processes;
	struct rt_rows rows;
	struct rt_bursts bursts;
	uint64_t reached;
	uint64_t upkeep_time;
	bool warned_of_cpus, warned_of_kernel;
};

static void close_profiler(struct rt_profiler *profiler)
{
	rt_sampler_close(profiler->sampler);
	rt_sideband_close(profiler->sideband);
	rt_timeline_free(&profiler->timeline);
	rt_processes_free(&profiler->processes);
	rt_modules_close(profiler->modules);
	rt_rows_free(&profiler->rows);
	rt_bursts_free(&profiler->bursts);
	free(profiler);
}

/* Listen, then look, then sample: so every sample's mappings are in /proc or in a record. */
static int start(struct rt_profiler *profiler, char *why)
{
	const struct rt_profiler_config *config = &profiler->config;
	int err = rt_refuse_config(config, why);

	if (!err)
		err = rt_refuse_bpf(why);
	if (err)
		return err;
	err = rt_modules_open(&profiler->modules);
	if (err)
		return rt_refuse_step(err, "start a thread", why);
	err = rt_sideband_open(&profiler->sideband, config, profiler->modules);
	if (err)
		return rt_refuse_step(err, "open a perf event", why);
	profiler->processes.modules = profiler->modules;
	profiler->processes.config = config;
	err = rt_processes_start(&profiler->processes);
	if (err)
		return rt_refuse_step(err, "read the process's mappings", why);
	profiler->rows.period = RT_SECOND / config->hz;
	return rt_sampler_open(&profiler->sampler, config, why);
}

static int open_profiler(struct rt_profiler **out, const struct rt_profiler_config *config,
			 char why[RT_WHY_SIZE])
{
	struct rt_profiler *profiler = calloc(1, sizeof(*profiler));
	int err;

	if (!profiler)
		return rt_refuse_step(-ENOMEM, "start the profiler", why);
	profiler->config = *config;
	if (config->scope == RT_SCOPE_SELF)
		profiler->config.pid = getpid();
	err = start(profiler, why);
	if (err) {
		close_profiler(profiler);
		return err;
	}
	profiler->upkeep_time = rt_host_time(CLOCK_MONOTONIC);
	*out = profiler;
	return 0;
}

static const char *method(struct rt_profiler *profiler)
{
	(void)profiler;
	return "bpf";
}

static void check_kernel_names(struct rt_profiler *profiler)
{
	const struct rt_symbols *symbols = rt_module_symbols(profiler->processes.kernel);

	if (!symbols || symbols->entries.size || profiler->warned_of_kernel)
		return;
	profiler->config.log(
		RINGTRACE_WARNING,
		"/proc/kallsyms hides its addresses, so kernel functions have no names; add CAP_SYSLOG, with kernel.kptr_restrict at most 1");
	profiler->warned_of_kernel = true;
}

/* False if the sample must wait for its names. */
static bool write_sample(struct rt_profiler *profiler, const struct rt_happening *sampled)
{
	struct rt_process *process = rt_processes_sampled(&profiler->processes, sampled);
	const struct rt_sample *sample = sampled->sample;
	struct rt_moment moment = { sampled->time, sample->pid, sample->tid, sample->cpu };
	struct rt_stack stack;

	if (!process) {
		profiler->rows.output->lost(profiler->rows.output, 1);
		return true;
	}
	rt_stack_build(&stack, process, sample);
	if (!rt_stack_request_names(&stack) &&
	    rt_host_time(CLOCK_MONOTONIC) < sampled->time + NAMES_PATIENCE)
		return false;
	if (sample->kernel_depth)
		check_kernel_names(profiler);
	rt_rows_sample(&profiler->rows, &moment, process, sample, &stack);
	rt_bursts_extend(&profiler->bursts, &moment, profiler->rows.period);
	return true;
}

/* Returns @until, or the time just before a sample that waits. */
static uint64_t replay(struct rt_profiler *profiler, uint64_t until)
{
	struct rt_timeline *timeline = &profiler->timeline;
	const struct rt_happening *all = rt_timeline_begin(timeline);
	size_t next;

	for (next = 0; next < rt_timeline_count(timeline) && all[next].time <= until; next++) {
		rt_bursts_end(&profiler->bursts, &profiler->rows, all[next].time, timeline, next);
		if (all[next].kind != RT_SAMPLED) {
			rt_processes_apply(&profiler->processes, &all[next]);
		} else if (!write_sample(profiler, &all[next])) {
			until = all[next].time - 1;
			break;
		}
	}
	rt_bursts_end(&profiler->bursts, &profiler->rows, until, timeline, next);
	rt_timeline_remove_first(timeline, next);
	return until;
}

static void keep_up(struct rt_profiler *profiler)
{
	int err = rt_sampler_refresh(profiler->sampler);

	if (err && !profiler->warned_of_cpus) {
		char why[RT_WHY_SIZE];

		rt_refuse_step(err, "sample a CPU that came online", why);
		profiler->config.log(RINGTRACE_WARNING, "%s", why);
		profiler->warned_of_cpus = true;
	}
	rt_sideband_refresh(profiler->sideband);
	rt_processes_sweep(&profiler->processes, profiler->reached);
	profiler->upkeep_time = rt_host_time(CLOCK_MONOTONIC);
}

/* Samples first, so that the changes which came before them are all there. */
static bool collect(struct rt_profiler *profiler, bool wait)
{
	uint64_t dropped = rt_sampler_collect(profiler->sampler, &profiler->timeline);

	if (dropped)
		profiler->rows.output->lost(profiler->rows.output, dropped);
	if (!rt_sideband_collect(profiler->sideband, &profiler->timeline, wait))
		return false;
	profiler->processes.partial = rt_sideband_is_partial(profiler->sideband);
	rt_timeline_sort(&profiler->timeline);
	return true;
}

static uint64_t drain(struct rt_profiler *profiler, struct rt_profiler_output *output,
		      uint64_t until, bool last)
{
	uint64_t now = rt_host_time(CLOCK_MONOTONIC);

	profiler->rows.output = output;
	if (last) {
		rt_sampler_stop(profiler->sampler);
		collect(profiler, true);
		while (replay(profiler, UINT64_MAX) != UINT64_MAX)
			usleep(1000);
		return until;
	}
	if (collect(profiler, false)) {
		/* The slack is for the samples that tell whether a burst goes on. */
		uint64_t reached =
			replay(profiler, MIN(until, now - rt_bursts_slack(profiler->rows.period)));

		profiler->reached = MAX(profiler->reached, reached);
	}
	if (now > profiler->upkeep_time + UPKEEP_INTERVAL)
		keep_up(profiler);
	return MIN(until, profiler->reached);
}

__attribute__((visibility("default"))) const struct rt_profiler_ops ringtrace_profiler_v1 = {
	.open = open_profiler,
	.method = method,
	.drain = drain,
	.close = close_profiler,
};
