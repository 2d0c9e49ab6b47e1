// SPDX-License-Identifier: MIT
/*
 * sampler ───┐               ┌─ changes ─▶ processes ─▶ mappings ─▶ modules ─▶ symbolizer
 *            ├─▶ timeline ───┤
 * sideband ──┘               └─ samples ─▶ stack ─▶ rows and bursts ─▶ the session's output
 *                                            ▲
 *                              the kernel ◀─ tables
 */
#include "user/protocol/profiler.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/base/system.h"
#include "user/include/ringtrace.h"
#include "user/profiler/processes/sideband.h"
#include "user/profiler/rows/activities.h"
#include "user/profiler/rows/bursts.h"
#include "user/profiler/runtimes/dotnet/dotnet.h"
#include "user/profiler/runtimes/interpreters.h"
#include "user/profiler/samplers/audit.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/samplers/timer_self.h"
#include "user/profiler/symbols/symbolizer.h"
#include "user/profiler/tables/needed.h"
#include "user/protocol/afterwards.h"

#define UPKEEP_INTERVAL RT_SECOND
/* Past either, a sample goes out without the names or the table that it lacks. */
#define TIMEOUT (5 * RT_SECOND)
/* At a recorder's end no event and no program waits, and a slow machine should get names too. */
#define LAST_TIMEOUT (30 * RT_SECOND)
#define WAITING_COPIES_PER_CPU (16 << 20)

struct rt_profiler {
	struct rt_profiler_config config;
	struct rt_modules *modules;
	struct rt_sideband *sideband; /* NULL where perf events are denied */
	struct rt_sampler *sampler;   /* NULL if passive */
	struct rt_audit audit;
	char method[RT_METHOD_SIZE];
	struct rt_tables *tables; /* NULL for frame pointers */
	rt_timeline timeline;
	struct rt_processes processes;
	struct rt_rows rows;
	struct rt_interpreters interpreters;
	struct rt_bursts bursts;
	struct rt_activities activities;
	uint64_t reached;
	uint64_t behind_since; /* or 0 if the last replay got to its end */
	uint64_t timeout;
	uint64_t upkeep_time;
	uint64_t refused;			   /* submitted samples that found no room */
	size_t waiting_copies, max_waiting_copies; /* in bytes */
	bool warned_of_cpus, warned_of_kernel;
};

static void close_profiler(struct rt_profiler *profiler)
{
	rt_tables_close(profiler->tables);
	if (profiler->sampler)
		profiler->sampler->ops->close(profiler->sampler);
	rt_dict_free(&profiler->audit.accounts.dict);
	rt_sideband_close(profiler->sideband);
	rt_timeline_free(&profiler->timeline);
	rt_processes_free(&profiler->processes);
	rt_rows_free(&profiler->rows);
	rt_modules_close(profiler->modules);
	rt_vector_free(&profiler->bursts.ends);
	rt_activities_free(&profiler->activities);
	free(profiler);
}

/* Where perf events are denied, /proc has to do. */
static void listen_to_changes(struct rt_profiler *profiler)
{
	if (!profiler->config.no_perf &&
	    !rt_sideband_open(&profiler->sideband, &profiler->config, profiler->modules))
		return;
	rt_sideband_close(profiler->sideband);
	profiler->sideband = NULL;
	profiler->processes.partial = true;
}

static const struct rt_module *interpreter_among(const rt_module_list *modules)
{
	rt_each(module, modules)
		if ((*module)->runtime.layout)
			return *module;
	return NULL;
}

/* Side-band records, then /proc, then samples: so one of the two has each sample's mappings. */
static int start(struct rt_profiler *profiler, rt_module_list *needed, char *why)
{
	const struct rt_profiler_config *config = &profiler->config;
	const struct rt_module *interpreter;
	int err = rt_refuse_config(config, why);

	if (err)
		return err;
	profiler->sampler = rt_sampler_prepare(config);
	err = rt_modules_open(&profiler->modules);
	if (err)
		return rt_refuse_step(err, "start a thread", why);
	listen_to_changes(profiler);
	profiler->processes.modules = profiler->modules;
	profiler->processes.config = config;
	profiler->processes.timeline = &profiler->timeline;
	profiler->processes.rows = &profiler->rows;
	err = rt_processes_start(&profiler->processes);
	if (err)
		return rt_refuse_step(err, "read the process's mappings", why);
	profiler->rows.period = config->hz ? RT_SECOND / config->hz : 0;
	profiler->interpreters.config = config;
	if (config->passive)
		return 0;
	if (config->command)
		*needed = rt_needed_modules(profiler->modules, config->command);
	interpreter = interpreter_among(needed);
	err = rt_sampler_open(&profiler->sampler, config, interpreter, profiler->method, why);
	if (err)
		return err;
	profiler->sampler->processes = &profiler->processes;
	profiler->interpreters.sampler = profiler->sampler;
	if (interpreter)
		rt_interpreters_add(&profiler->interpreters, interpreter, NULL);
	rt_interpreters_look_ahead(&profiler->interpreters, &profiler->timeline);
	if (config->hz)
		rt_audit_start(&profiler->audit, profiler->sampler, config);
	return 0;
}

static int open_tables(struct rt_profiler *profiler, const rt_module_list *needed, char *why)
{
	const struct rt_profiler_config *config = &profiler->config;
	struct rt_tables_config tables = { RT_TABLES_BUDGET, RT_TABLES_IDLE,
					   rt_kernel_tables_of(profiler->sampler), config->log };

	profiler->max_waiting_copies = (size_t)get_nprocs() * WAITING_COPIES_PER_CPU;
	if (config->unwind == RT_UNWIND_FP)
		return 0;
	if (rt_tables_open(&profiler->tables, &tables))
		return rt_refuse_step(-ENOMEM, "start the profiler", why);
	profiler->processes.tables = profiler->tables;
	if (rt_count(needed))
		rt_tables_prepare(profiler->tables, needed);
	return 0;
}

static int open_profiler(struct rt_profiler **out, const struct rt_profiler_config *config,
			 char why[RT_WHY_SIZE])
{
	struct rt_profiler *profiler = calloc(1, sizeof(*profiler));
	rt_module_list needed = { 0 }; /* by the command */
	int err;

	if (!profiler)
		return rt_refuse_step(-ENOMEM, "start the profiler", why);
	profiler->config = *config;
	profiler->timeout = TIMEOUT;
	rt_lines_open(&profiler->rows.lines, &profiler->config);
	if (config->scope == RT_SCOPE_SELF) {
		profiler->config.pid = getpid();
		rt_privileges_enable();
	}
	err = start(profiler, &needed, why) ?: open_tables(profiler, &needed, why);
	rt_each(module, &needed)
		rt_module_release(*module);
	rt_vector_free(&needed);
	if (err) {
		close_profiler(profiler);
		return err;
	}
	profiler->upkeep_time = rt_now();
	*out = profiler;
	return 0;
}

static const char *method(struct rt_profiler *profiler)
{
	if (profiler->sampler)
		return profiler->method;
	return profiler->sideband ? "none" : RT_METHOD_BLIND;
}

static void check_kernel_names(struct rt_profiler *profiler)
{
	struct rt_module *kernel = profiler->processes.kernel;

	if (!rt_module_request(kernel) || !kernel->sets || kernel->sets->symbols.count ||
	    profiler->warned_of_kernel)
		return;
	profiler->config.log(
		RINGTRACE_WARNING,
		"/proc/kallsyms hides its addresses, so kernel functions have no names; add CAP_SYSLOG, with kernel.kptr_restrict at most 1");
	profiler->warned_of_kernel = true;
}

/* A sample that lay in its ring while the recorder was stopped has not waited yet. */
static bool may_wait(const struct rt_profiler *profiler, const struct rt_timeline_event *sampled)
{
	return profiler->waiting_copies < profiler->max_waiting_copies &&
	       rt_now() < MAX(sampled->time, profiler->behind_since) + profiler->timeout;
}

/* False if the sample must wait for a table or for its names. */
static bool write_sample(struct rt_profiler *profiler, const struct rt_timeline_event *sampled)
{
	struct rt_process *process = rt_processes_sampled(&profiler->processes, sampled);
	const struct rt_sample *sample = sampled->sample;
	struct rt_moment moment = { sampled->time, sample->pid, sample->tid, sample->cpu };
	struct rt_stack stack;
	bool finished;

	if (!process) {
		profiler->rows.output->lost(profiler->rows.output, 1);
		return true;
	}
	finished = rt_stack_build(&stack, process, sample, profiler->tables);
	finished &= rt_symbolizer_prepare(process, &stack, sampled->time);
	finished &= rt_dotnet_prepare(profiler->rows.output, process, &stack);
	if (!finished && may_wait(profiler, sampled))
		return false;
	if (sample->kernel_depth)
		check_kernel_names(profiler);
	if (stack.unsaved)
		rt_interpreters_missed(&profiler->interpreters, process, stack.unsaved);
	profiler->rows.labels = rt_activities_labels(&profiler->activities, sampled);
	rt_rows_sample(&profiler->rows, &moment, process, sample, &stack);
	if (sample->kind == RT_SAMPLE_CPU)
		rt_bursts_extend(&profiler->bursts, &moment,
				 sample->weight ?: profiler->rows.period);
	return true;
}

static size_t size_of_copies(const rt_timeline *timeline)
{
	size_t size = 0;

	rt_each(event, timeline)
		if (event->kind == RT_SAMPLED)
			size += event->sample->copy_size;
	return size;
}

/* Returns @until, or the time just before a sample that waits. */
static uint64_t replay(struct rt_profiler *profiler, uint64_t until)
{
	rt_timeline *timeline = &profiler->timeline;
	const struct rt_timeline_event *all = timeline->items;
	size_t next;
	bool behind = false;

	profiler->behind_since = profiler->behind_since ?: rt_now();
	for (next = 0; next < rt_count(timeline) && all[next].time <= until; next++) {
		rt_bursts_end(&profiler->bursts, &profiler->rows, all[next].time, timeline, next);
		if (all[next].kind == RT_SAMPLED
			    ? !write_sample(profiler, &all[next])
			    : !rt_processes_apply(&profiler->processes, &all[next])) {
			until = all[next].time - 1;
			behind = true;
			break;
		}
	}
	rt_bursts_end(&profiler->bursts, &profiler->rows, until, timeline, next);
	rt_timeline_remove_first(timeline, next);
	rt_activities_reach(&profiler->activities, until);
	if (!behind)
		profiler->behind_since = 0;
	profiler->waiting_copies = size_of_copies(timeline);
	return until;
}

static void keep_up(struct rt_profiler *profiler)
{
	struct rt_sampler *sampler = profiler->sampler;
	int err = sampler && sampler->ops->refresh ? sampler->ops->refresh(sampler) : 0;

	if (err && !profiler->warned_of_cpus) {
		char why[RT_WHY_SIZE];

		rt_refuse_step(err, "sample a CPU that came online", why);
		profiler->config.log(RINGTRACE_WARNING, "%s", why);
		profiler->warned_of_cpus = true;
	}
	if (profiler->sideband)
		rt_sideband_refresh(profiler->sideband);
	rt_processes_sweep(&profiler->processes, profiler->reached);
	profiler->upkeep_time = rt_now();
}

/* Samples first, so that the changes which came before them are all there. */
static bool collect(struct rt_profiler *profiler, bool last)
{
	struct rt_sampler *sampler = profiler->sampler;
	uint64_t lost = profiler->refused;

	profiler->refused = 0;
	if (sampler) {
		size_t first = rt_count(&profiler->timeline);

		lost += sampler->ops->collect(sampler, &profiler->timeline);
		rt_audit_settle(&profiler->audit, &profiler->timeline, first, last);
	}
	if (lost)
		profiler->rows.output->lost(profiler->rows.output, lost);
	if (profiler->sideband) {
		if (!rt_sideband_collect(profiler->sideband, &profiler->timeline, last))
			return false;
		profiler->processes.partial = rt_sideband_is_partial(profiler->sideband);
	}
	rt_interpreters_look_ahead(&profiler->interpreters, &profiler->timeline);
	rt_timeline_sort(&profiler->timeline);
	return true;
}

static uint64_t drain(struct rt_profiler *profiler, struct rt_profiler_output *output,
		      uint64_t until, bool last)
{
	uint64_t now = rt_now();

	profiler->rows.output = output;
	/* Submitted samples have come only up to @until. */
	profiler->bursts.known = last ? UINT64_MAX : until;
	rt_audit_read(&profiler->audit, last);
	if (last) {
		if (profiler->config.scope != RT_SCOPE_SELF)
			profiler->timeout = LAST_TIMEOUT;
		if (profiler->sampler)
			profiler->sampler->ops->stop(profiler->sampler);
		rt_processes_sweep(&profiler->processes, profiler->reached);
		collect(profiler, true);
		while (replay(profiler, UINT64_MAX) != UINT64_MAX)
			usleep(1000);
		rt_processes_name_late(&profiler->processes, now);
		rt_lines_finish(&profiler->rows.lines, profiler->timeout);
		return until;
	}
	if (collect(profiler, false)) {
		uint64_t reached = replay(profiler, until);

		profiler->reached = MAX(profiler->reached, reached);
	}
	rt_lines_advance(&profiler->rows.lines, false);
	if (now > profiler->upkeep_time + UPKEEP_INTERVAL)
		keep_up(profiler);
	return MIN(until, profiler->reached);
}

static void submit(struct rt_profiler *profiler, const struct rt_sample *sample, size_t size)
{
	if (sample->kind == RT_SAMPLE_FUNCTION) {
		rt_descriptions_take(&profiler->rows.descriptions, sample->pid, sample->frames,
				     size - sizeof(*sample));
		return;
	}
	if (rt_activities_take(&profiler->activities, profiler->sampler, sample))
		return;
	rt_processes_expect(&profiler->processes, sample);
	if (!rt_sampler_deliver(&profiler->timeline, sample, size, 0))
		profiler->refused += sample->kind != RT_SAMPLE_NAMES;
}

static int grant(struct rt_profiler *profiler, int fd, pid_t pid)
{
	return profiler->sampler->ops->grant(profiler->sampler, fd, pid);
}

/* The samples that come meanwhile must not fill their rings. */
static bool settle(struct rt_profiler *profiler)
{
	if (rt_count(&profiler->rows.lines.wanted))
		drain(profiler, profiler->rows.output, profiler->reached, false);
	rt_processes_name_late(&profiler->processes, profiler->reached);
	return rt_lines_advance(&profiler->rows.lines, true);
}

static void forget(struct rt_profiler *profiler)
{
	rt_rows_forget(&profiler->rows);
	rt_map_each(process, &profiler->processes.by_pid)
		rt_process_forget(process);
}

static void introduce(struct rt_profiler *profiler)
{
	rt_map_each(process, &profiler->processes.by_pid) {
		struct rt_row_target target = { &profiler->rows,
						{ 0, process->pid, process->pid, 0 } };

		if (!process->exited && process->announced)
			rt_process_announce(process, &target, true);
	}
}

const struct rt_profiler_ops ringtrace_profiler = {
	.version = RINGTRACE_VERSION,
	.open = open_profiler,
	.method = method,
	.drain = drain,
	.submit = submit,
	.grant = grant,
	.close = close_profiler,
	.settle = settle,
	.forget = forget,
	.introduce = introduce,
	.adopt = rt_timer_self_adopt,
	.afterwards = &rt_afterwards,
};
