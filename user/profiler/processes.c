// SPDX-License-Identifier: MIT
#include "user/profiler/processes.h"

#include <errno.h>
#include <unistd.h>

#include "user/include/ringtrace.h"
#include "user/profiler/host.h"

/* Holds the kernel's code and its modules', on x86-64 and aarch64. */
#define KERNEL_START 0xffff800000000000
#define KERNEL_END 0xfffffffffffff000

#define MARKERS_END (RT_FRAME_BROKEN + RT_FRAME_TRUNCATED)

#define MAX_STALE 1024 /* perf does not tell of munmap(), so mappings pile up between scans */

struct scan {
	struct rt_modules *modules;
	struct rt_mappings found;
};

static bool images_differ(const struct rt_image *a, const struct rt_image *b)
{
	return a->end_code && b->end_code &&
	       (a->end_code != b->end_code || a->start_stack != b->start_stack);
}

static void release(struct rt_process *process)
{
	rt_mappings_free(&process->mappings);
	rt_mappings_free(&process->kernel);
}

static void restart(struct rt_process *process, uint64_t known_time)
{
	release(process);
	*process = (struct rt_process){ .pid = process->pid, .known_time = known_time };
}

static struct rt_process *find(struct rt_processes *processes, pid_t pid)
{
	int index = nt_table_find(&processes->by_pid, &pid, sizeof(pid));

	return index < 0 ? NULL : nt_table_value(&processes->by_pid, index);
}

static struct rt_process *find_or_add(struct nt_table *by_pid, pid_t pid)
{
	int index = nt_table_intern(by_pid, &pid, sizeof(pid));
	struct rt_process *process = index < 0 ? NULL : nt_table_value(by_pid, index);

	if (process)
		process->pid = pid;
	return process;
}

static void add_region(void *context, const struct rt_region *region)
{
	struct scan *scan = context;
	struct rt_module *module = rt_module_of(scan->modules, region);

	if (!module)
		return;
	rt_mappings_add(&scan->found, region->start, region->end, region->offset, module);
	rt_module_release(module);
}

static bool has_piled_up(const struct rt_process *process)
{
	return rt_mappings_count(&process->mappings) > 2 * process->scan_count + MAX_STALE;
}

static void warn_of_denial(struct rt_processes *processes, pid_t pid)
{
	if (!processes->warned)
		processes->config->log(
			RINGTRACE_WARNING,
			"cannot read the mappings of process %d, so its functions have no names; run as its user or with CAP_SYS_PTRACE",
			pid);
	processes->warned = true;
}

/* /proc shows the present, which is of use only if the process still runs the same program. */
static void scan(struct rt_processes *processes, struct rt_process *process, pid_t tid)
{
	struct scan scan = { .modules = processes->modules };
	struct rt_image image = { 0 };
	int err;

	process->scan_time = rt_host_time(CLOCK_MONOTONIC);
	err = rt_proc_regions(tid, add_region, &scan);
	if (err == -EACCES)
		warn_of_denial(processes, process->pid);
	if (!err && !rt_proc_image(tid, &image) && !images_differ(&image, &process->image)) {
		process->scan_count = rt_mappings_count(&scan.found);
		if (has_piled_up(process))
			rt_mappings_free(&process->mappings);
		rt_mappings_add_all(&process->mappings, &scan.found);
		process->known_time = process->scan_time;
		if (image.end_code)
			process->image = image;
	}
	rt_mappings_free(&scan.found);
}

/* The first thread may have exited, and then shows no mappings. */
static void add_existing(void *context, pid_t pid, pid_t tid)
{
	struct rt_processes *processes = context;
	struct rt_process *process = find_or_add(&processes->by_pid, pid);

	if (process && !process->known_time)
		scan(processes, process, tid);
}

int rt_processes_start(struct rt_processes *processes)
{
	const struct rt_profiler_config *config = processes->config;

	processes->by_pid.value_size = sizeof(struct rt_process);
	processes->kernel = rt_module_of_kernel(processes->modules);
	processes->markers = rt_module_of_markers(processes->modules);
	if (!processes->kernel || !processes->markers)
		return -ENOMEM;
	if (config->scope != RT_SCOPE_SELF && config->scope != RT_SCOPE_PROCESS)
		return 0;
	return rt_proc_threads(config->pid, config->scope == RT_SCOPE_PROCESS, add_existing,
			       processes);
}

static void inherit(struct rt_process *child, const struct rt_process *parent)
{
	restart(child, parent ? parent->known_time : 0);
	if (!parent)
		return;
	child->image = parent->image;
	child->scan_count = parent->scan_count;
	rt_mappings_add_all(&child->mappings, &parent->mappings);
}

void rt_processes_apply(struct rt_processes *processes, const struct rt_happening *change)
{
	struct rt_process *process;

	if (change->kind == RT_COMMAND)
		return;
	if (change->kind == RT_CHANGES_LOST) {
		processes->lost_until = change->lost_until;
		return;
	}
	process = find_or_add(&processes->by_pid, change->pid);
	if (!process)
		return;
	if (change->kind == RT_FORKED) {
		inherit(process, find(processes, change->parent));
	} else if (change->kind == RT_EXECUTED) {
		restart(process, change->time);
	} else {
		rt_mappings_add(&process->mappings, change->mapped.start, change->mapped.end,
				change->mapped.offset, change->mapped.module);
		if (has_piled_up(process) && change->time > process->scan_time)
			scan(processes, process, process->pid);
	}
}

static bool has_user_part(const struct rt_sample *sample)
{
	return sample->user_depth || sample->copy_size;
}

/* With no user frames, the registers follow the kernel's, and they begin with the pc. */
static uint64_t user_leaf(const struct rt_sample *sample)
{
	return sample->frames[sample->kernel_depth];
}

static bool needs_scan(const struct rt_processes *processes, const struct rt_process *process,
		       const struct rt_happening *sampled)
{
	const struct rt_sample *sample = sampled->sample;

	if (process->scan_time < processes->lost_until &&
	    process->known_time < processes->lost_until)
		return true;
	if (sampled->time < process->scan_time)
		return false;
	/* Any other frame may be junk, but the leaf was being executed. */
	return !process->known_time ||
	       ((processes->partial || processes->config->passive) &&
		sampled->time > process->scan_time + RT_SECOND) ||
	       !rt_mappings_find(&process->mappings, user_leaf(sample));
}

void rt_processes_expect(struct rt_processes *processes, const struct rt_happening *sampled)
{
	if (processes->config->passive)
		rt_processes_sampled(processes, sampled);
}

struct rt_process *rt_processes_sampled(struct rt_processes *processes,
					const struct rt_happening *sampled)
{
	struct rt_process *process = find_or_add(&processes->by_pid, sampled->pid);
	const struct rt_sample *sample = sampled->sample;

	if (!process)
		return NULL;
	if (images_differ(&process->image, &sample->image))
		restart(process, 0);
	if (sample->image.end_code && !process->image.end_code) {
		/* With an exec among the lost records, these would be another program's. */
		if (process->known_time < processes->lost_until)
			rt_mappings_free(&process->mappings);
		process->image = sample->image;
	}
	if (has_user_part(sample) && needs_scan(processes, process, sampled))
		scan(processes, process, (pid_t)sample->tid);
	rt_mappings_add(&process->mappings, RT_FRAME_TRUNCATED, MARKERS_END, RT_FRAME_TRUNCATED,
			processes->markers);
	if (sample->kernel_depth)
		rt_mappings_add(&process->kernel, KERNEL_START, KERNEL_END, KERNEL_START,
				processes->kernel);
	return process;
}

void rt_processes_sweep(struct rt_processes *processes, uint64_t reached)
{
	struct nt_table kept = { .value_size = sizeof(struct rt_process) };

	for (uint32_t i = 0; i < processes->by_pid.count; i++) {
		struct rt_process *process = nt_table_value(&processes->by_pid, i), *place = NULL;

		if (!process->gone_time && getpgid(process->pid) < 0 && errno == ESRCH)
			process->gone_time = rt_host_time(CLOCK_MONOTONIC);
		if (!process->gone_time || process->gone_time > reached)
			place = find_or_add(&kept, process->pid);
		if (place)
			*place = *process;
		else
			release(process);
	}
	nt_table_free(&processes->by_pid);
	processes->by_pid = kept;
}

void rt_processes_free(struct rt_processes *processes)
{
	for (uint32_t i = 0; i < processes->by_pid.count; i++)
		release(nt_table_value(&processes->by_pid, i));
	nt_table_free(&processes->by_pid);
	if (processes->kernel)
		rt_module_release(processes->kernel);
	if (processes->markers)
		rt_module_release(processes->markers);
}
