// SPDX-License-Identifier: MIT
#include "user/profiler/processes/processes.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/include/ringtrace.h"
#include "user/profiler/scope/members.h"
#include "user/profiler/tables/tables.h"

/* Holds the kernel's code and its modules', on x86-64 and aarch64. */
#define KERNEL_START 0xffff800000000000
#define KERNEL_END 0xfffffffffffff000

#define USUAL_EXEC (20 * RT_MS) /* from its record to its command line */
#define SLOWEST_EXEC RT_SECOND

struct rt_process *rt_processes_find(struct rt_processes *processes, pid_t pid)
{
	return rt_map_find(&processes->by_pid, &pid, sizeof(pid));
}

struct rt_process *rt_processes_get(struct rt_processes *processes, pid_t pid)
{
	struct rt_process *process = rt_map_put(&processes->by_pid, &pid, sizeof(pid));

	if (process)
		process->pid = pid;
	return process;
}

/* The process's next event of one of @kinds, a set of bits, no more than @within later. */
static struct rt_timeline_event *look_ahead(const struct rt_processes *processes,
					    const struct rt_timeline_event *from, unsigned kinds,
					    uint64_t within)
{
	struct rt_timeline_event *all = processes->timeline->items;

	for (size_t i = from - all + 1;
	     i < rt_count(processes->timeline) && all[i].time <= from->time + within; i++)
		if (all[i].pid == from->pid && kinds >> all[i].kind & 1)
			return &all[i];
	return NULL;
}

static struct rt_timeline_event *next_start(const struct rt_processes *processes,
					    const struct rt_timeline_event *from, uint64_t within)
{
	return look_ahead(processes, from, 1 << RT_FORKED | 1 << RT_EXECUTED | 1 << RT_COMMAND,
			  within);
}

static void update(struct rt_processes *processes, struct rt_process *process,
		   const struct rt_row_target *target, const struct rt_proc_state *snapshot,
		   bool own_time)
{
	if (snapshot->denied && !processes->warned) {
		processes->config->log(
			RINGTRACE_WARNING,
			"cannot read the mappings of process %d, so its functions have no names; run as its user or with CAP_SYS_PTRACE",
			process->pid);
		processes->warned = true;
	}
	rt_process_update(process, target, snapshot, own_time);
}

/* /proc shows the present, which is of use only if the process still runs @image. */
static struct rt_proc_state *look_back(struct rt_processes *processes, struct rt_process *process,
				       const struct rt_image *image)
{
	struct rt_proc_state *snapshot =
		rt_proc_state_take(processes->modules, process, !process->announced);

	if (!snapshot || !rt_images_differ(&snapshot->stat.image, image))
		return snapshot;
	rt_proc_state_free(snapshot);
	return NULL;
}

static bool is_search_due(const struct rt_process *process, uint64_t time)
{
	return process->search.time && time >= process->search.time;
}

static void scan(struct rt_processes *processes, struct rt_process *process,
		 const struct rt_row_target *target)
{
	struct rt_proc_state *snapshot = look_back(processes, process, &process->image);

	process->scan_time = rt_now();
	if (snapshot)
		update(processes, process, target, snapshot, false);
	if (is_search_due(process, process->scan_time))
		rt_process_put_off_search(process);
	rt_proc_state_free(snapshot);
}

static char *copy_command(const struct rt_proc_state *snapshot)
{
	return snapshot && snapshot->command ? strdup(snapshot->command) : NULL;
}

static void take_snapshot(struct rt_processes *processes, struct rt_process *process,
			  const struct rt_row_target *target, const struct rt_proc_state *snapshot)
{
	if (process->birth && process->birth != snapshot->stat.birth)
		rt_process_fork(process, target, NULL, 0);
	if (!process->announced && rt_images_differ(&process->image, &snapshot->stat.image))
		rt_process_clear(process);
	if (rt_images_differ(&process->image, &snapshot->stat.image)) {
		rt_process_exec(process, target, snapshot->name, copy_command(snapshot));
		process->scan_time = snapshot->time;
	}
	if (process->exited)
		return;
	update(processes, process, target, snapshot, true);
	rt_process_announce(process, target, true);
}

/* clone3() can put a child outside its parent's cgroup, and then nothing more is heard of it. */
static bool is_born_in_scope(struct rt_processes *processes, const struct rt_timeline_event *fork)
{
	struct rt_dict members = { 0 };
	bool member;

	if (processes->config->scope != RT_SCOPE_CGROUP)
		return processes->config->scope != RT_SCOPE_SELF;
	if (look_ahead(processes, fork, ~0U, SLOWEST_EXEC))
		return true;
	rt_members_list(&members, processes->config, processes->cgroup);
	member = rt_dict_find(&members, &fork->pid, sizeof(fork->pid)) >= 0;
	rt_dict_free(&members);
	return member;
}

static void take_fork(struct rt_processes *processes, const struct rt_row_target *target,
		      const struct rt_timeline_event *fork)
{
	struct rt_process *child, *parent;

	child = is_born_in_scope(processes, fork) ? rt_processes_get(processes, fork->pid) : NULL;
	if (!child)
		return;
	parent = rt_processes_find(processes, fork->creator.pid);
	rt_process_fork(child, target, parent, fork->creator.tid);
	if ((!parent || !*parent->name) && !next_start(processes, fork, SLOWEST_EXEC))
		scan(processes, child, target);
	child->parent = fork->creator.pid;
	rt_process_announce(child, target, false);
}

/* Where BPF has not sent the command line, /proc may have had it, or have it still. */
static bool take_exec(struct rt_processes *processes, struct rt_process *process,
		      const struct rt_row_target *target, const struct rt_timeline_event *exec)
{
	struct rt_timeline_event *next = next_start(processes, exec, SLOWEST_EXEC);
	bool sent = next && next->kind == RT_COMMAND;
	struct rt_timeline_event *source =
		sent ? next : look_ahead(processes, exec, 1 << RT_ARGUMENTS, 0);
	char *command = source ? source->command : next ? NULL : rt_proc_command(process->pid);
	struct rt_proc_stat stat;

	if (!next && !command && rt_now() < exec->time + USUAL_EXEC)
		return false;
	if (source)
		source->command = NULL;
	if (!process->announced && !rt_proc_stat(process->pid, &stat))
		process->parent = stat.parent;
	else if (!process->announced && process->pid == processes->config->pid)
		process->parent = getpid();
	rt_process_exec(process, target, exec->name, command);
	process->known_time = exec->time;
	process->awaits_command = !sent;
	return true;
}

/* An exec that no record told of. Takes @command over. */
static void infer_exec(struct rt_processes *processes, struct rt_process *process,
		       const struct rt_row_target *target, const struct rt_image *image,
		       const char *name, char *command)
{
	struct rt_proc_state *snapshot = look_back(processes, process, image);
	struct rt_row_target first = *target;

	first.moment.tid = process->pid;
	if (snapshot && !process->announced)
		process->parent = snapshot->stat.parent;
	rt_process_exec(process, &first, *name || !snapshot ? name : snapshot->name,
			command ?: copy_command(snapshot));
	process->image = *image;
	rt_proc_state_free(snapshot);
}

static void take_command(struct rt_processes *processes, struct rt_process *process,
			 const struct rt_row_target *target, const char *command)
{
	char *program = NULL;

	if (command && !process->awaits_command)
		program = strndup(command, strcspn(command, " "));
	if (program)
		infer_exec(processes, process, target, &(struct rt_image){ 0 }, basename(program),
			   strdup(command));
	process->awaits_command = false;
	free(program);
}

/* perf lets go of a process that gains privilege in an exec, and calls that an exit. */
static bool is_exec(const struct rt_processes *processes, const struct rt_process *process,
		    const struct rt_timeline_event *exit)
{
	const struct rt_timeline_event *next = NULL;

	if (exit->tid == exit->pid && rt_count(&process->threads) == 1)
		next = next_start(processes, exit, USUAL_EXEC);
	return next && next->kind != RT_FORKED;
}

static void take_mapping(struct rt_process *process, const struct rt_row_target *target,
			 const struct rt_timeline_event *change)
{
	struct rt_mapping fresh = { change->mapped.start, change->mapped.end, change->mapped.offset,
				    change->mapped.module, .area = change->mapped.area };
	const struct rt_mapping *old = rt_mappings_find(&process->mappings, fresh.start);

	if (change->kind == RT_LOADED) {
		process->told_time = change->time;
		/* We could not find its file by its name, but have had it from /proc. */
		if (!fresh.module->summary.code_end && old && old->module->summary.code_end &&
		    old->end == fresh.end &&
		    rt_module_has_build_id(old->module, change->mapped.build_id))
			return;
	}
	rt_process_map(process, target, &fresh);
}

static bool change_process(struct rt_processes *processes, struct rt_process *process,
			   const struct rt_row_target *target,
			   const struct rt_timeline_event *change)
{
	switch (change->kind) {
	case RT_EXECUTED:
		return take_exec(processes, process, target, change);
	case RT_SEEN:
		take_snapshot(processes, process, target, change->snapshot);
		break;
	case RT_COMMAND:
		take_command(processes, process, target, change->command);
		break;
	case RT_MAPPED:
	case RT_LOADED:
		take_mapping(process, target, change);
		break;
	case RT_THREAD_STARTED:
		rt_process_add_thread(process, target, change->creator.tid);
		break;
	case RT_THREAD_RENAMED:
		rt_process_set_thread(process, target, change->name, true);
		break;
	case RT_THREAD_EXITED:
		if (!is_exec(processes, process, change))
			rt_process_end_thread(process, target);
		break;
	case RT_GONE:
		rt_process_exit(process, target);
		break;
	default:
		break;
	}
	return true;
}

bool rt_processes_apply(struct rt_processes *processes, const struct rt_timeline_event *change)
{
	struct rt_row_target target = { processes->rows,
					{ change->time, change->pid, change->tid ?: change->pid,
					  change->cpu } };
	struct rt_process *process;

	if (change->kind == RT_CHANGES_LOST) {
		processes->lost_until = change->lost_until;
		return true;
	}
	if (change->kind == RT_FORKED) {
		take_fork(processes, &target, change);
		return true;
	}
	process = rt_processes_get(processes, change->pid);
	return !process || change_process(processes, process, &target, change);
}

static bool needs_scan(const struct rt_processes *processes, const struct rt_process *process,
		       const struct rt_timeline_event *sampled)
{
	/* /proc would show what has taken their place since. */
	if (sampled->time == process->told_time && process->announced)
		return false;
	if (process->scan_time < processes->lost_until &&
	    process->known_time < processes->lost_until)
		return true;
	if (is_search_due(process, sampled->time))
		return true;
	if (sampled->time < process->scan_time)
		return false;
	/* Any other frame may be junk, but the leaf was being executed. */
	return !process->announced || rt_process_lacks_leaf(process, sampled->sample) ||
	       ((!process->known_time || processes->partial) &&
		sampled->time > process->scan_time + RT_SECOND);
}

/* Leaves one frame that shows no kernel address, and moves up what follows the kernel's. */
static void hide_kernel_frames(struct rt_sample *sample)
{
	size_t rest = rt_sample_user_words(sample) * sizeof(*sample->frames) +
		      (sample->copy_size ? sizeof(struct rt_registers) + sample->copy_size : 0);

	memmove(sample->frames + 1, sample->frames + sample->kernel_depth, rest);
	sample->frames[0] = KERNEL_START;
	sample->kernel_depth = 1;
}

/* The kernel finds no table for such code by itself, and forgets what it is told. */
static void bind_placed(struct rt_tables *tables, struct rt_process *process, uint64_t time)
{
	bool done = true;

	rt_each(mapping, &process->mappings)
		if (mapping->area)
			done &= rt_tables_bind_area(tables, mapping, &process->image);
	process->bind_time = time + (done ? RT_AREA_LIFE / 3 : 10 * RT_MS);
}

struct rt_process *rt_processes_sampled(struct rt_processes *processes,
					const struct rt_timeline_event *sampled)
{
	struct rt_process *process = rt_processes_get(processes, sampled->pid);
	const struct rt_sample *sample = sampled->sample;
	struct rt_row_target target = { processes->rows,
					{ sampled->time, sample->pid, sample->tid, sample->cpu } };

	if (!process)
		return NULL;
	if (sample == processes->latest && sampled->time == processes->latest_time)
		rt_processes_prefetch(processes, sampled);
	processes->latest = sample;
	processes->latest_time = sampled->time;
	if (processes->hides_kernel && sample->kernel_depth)
		hide_kernel_frames(sampled->sample);
	if (rt_images_differ(&process->image, &sample->image))
		infer_exec(processes, process, &target, &sample->image, sample->process_name, NULL);
	if (sample->image.end_code && !process->image.end_code) {
		/* With an exec among the lost records, these would be another program's. */
		if (process->known_time < processes->lost_until)
			rt_mappings_free(&process->mappings);
		process->image = sample->image;
	}
	rt_mappings_add(&process->mappings, RT_FRAME_TRUNCATED, RT_MARKERS_END, RT_FRAME_TRUNCATED,
			processes->markers);
	if (needs_scan(processes, process, sampled))
		scan(processes, process, &target);
	if (!*process->name && *sample->process_name) {
		target.moment.tid = process->pid;
		rt_process_set_thread(process, &target, sample->process_name, true);
	}
	rt_process_announce(process, &target, true);
	process->sampled = true;
	if (processes->tables && sampled->time >= process->bind_time)
		bind_placed(processes->tables, process, sampled->time);
	if (sample->kernel_depth)
		rt_mappings_add(&process->kernel, KERNEL_START, KERNEL_END, KERNEL_START,
				processes->kernel);
	return process;
}
