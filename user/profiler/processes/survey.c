// SPDX-License-Identifier: MIT
/* Looks at the processes as they are now, for what no record tells of. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/base/proc_stat.h"
#include "user/profiler/host.h"
#include "user/profiler/processes/processes.h"
#include "user/profiler/scope/members.h"

#define LOOKS_IN_A_SWEEP 32

/* Takes over @snapshot, which may be NULL. It counts from @time, or from its own if that is 0. */
static void add_snapshot(struct rt_processes *processes, pid_t pid, struct rt_proc_state *snapshot,
			 uint64_t time)
{
	if (snapshot)
		rt_timeline_add(processes->timeline,
				&(struct rt_timeline_event){ .time = time ?: snapshot->time,
							     .kind = RT_SEEN,
							     .pid = pid,
							     .snapshot = snapshot });
}

/* @process may be NULL. */
static void look(struct rt_processes *processes, struct rt_process *process, bool with_threads,
		 uint64_t time)
{
	if (process)
		add_snapshot(processes, process->pid,
			     rt_proc_state_take(processes->modules, process, with_threads), time);
}

void rt_processes_introduce(struct rt_processes *processes, pid_t pid)
{
	look(processes, rt_processes_get(processes, pid), true, 0);
}

/* Its addresses are no secret where anyone may sample it, or we were given the right to name it. */
static bool is_kernel_secret(void)
{
	return !(rt_capabilities_of(0).permitted >> CAP_SYSLOG & 1) && rt_host_perf_paranoia() > 1;
}

int rt_processes_start(struct rt_processes *processes)
{
	const struct rt_profiler_config *config = processes->config;
	struct rt_dict members = { 0 };
	uint64_t now;
	int err;

	processes->cgroup = -1;
	processes->hides_kernel = rt_scope_is_limited(config) && is_kernel_secret();
	processes->kernel = rt_module_of_kernel(processes->modules);
	processes->markers = rt_module_of_markers(processes->modules);
	if (!processes->kernel || !processes->markers)
		return -ENOMEM;
	if (config->scope == RT_SCOPE_CGROUP) {
		processes->cgroup = open(config->cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);
		if (processes->cgroup < 0)
			return -errno;
	}
	if (rt_scope_is_limited(config) && config->scope >= RT_SCOPE_CGROUP)
		config->log(
			RINGTRACE_WARNING,
			"only your own processes are recorded, as this ringtrace has its capabilities from its file; run it with sudo for the rest");
	err = rt_members_list(&members, config, processes->cgroup);
	now = rt_now();
	/* All from one time, so that a parent is known before a fork that comes meanwhile. */
	for (uint32_t i = 0; i < members.count; i++)
		look(processes, rt_processes_get(processes, rt_members_at(&members, i)), true, now);
	rt_dict_free(&members);
	return err;
}

/* A library is often loaded where the last one was unloaded. */
static bool is_still_mapped(const struct rt_sample *sample, const struct rt_mapping *mapping)
{
	const char *path = mapping->module->path;
	char link[96], target[PATH_MAX] = "";

	if (!mapping->module->identity.inode)
		return true;
	snprintf(link, sizeof(link), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, sample->tid,
		 mapping->start, mapping->end);
	return readlink(link, target, sizeof(target) - 1) > 0 &&
	       (!strcmp(target, path) ||
		(!strncmp(target, path, strlen(path)) && target[strlen(path)] == ' '));
}

static bool has_same_modules(const struct rt_process *process, const struct rt_sample *sample)
{
	const struct rt_mapping *last = NULL;

	for (size_t i = 0; i < sample->user_depth; i++) {
		const struct rt_mapping *mapping = rt_mappings_find(
			&process->mappings, sample->frames[sample->kernel_depth + i]);

		if (mapping && mapping != last && !is_still_mapped(sample, last = mapping))
			return false;
	}
	return true;
}

static bool is_explained(const struct rt_process *process, const struct rt_sample *sample)
{
	struct rt_proc_stat stat;

	if (!rt_threads_find(&process->threads, (pid_t)sample->tid) ||
	    rt_process_lacks_leaf(process, sample) || !has_same_modules(process, sample))
		return false;
	return rt_proc_stat((pid_t)sample->tid, &stat) ||
	       !rt_images_differ(&stat.image, &process->image);
}

/* Not if the process has since exec'd, and then an earlier look must not be undone. */
static bool tells_of(const struct rt_proc_state *snapshot, const struct rt_sample *sample)
{
	for (size_t i = 0; i < sample->user_depth; i++)
		if (rt_mappings_find(&snapshot->mappings, sample->frames[sample->kernel_depth + i]))
			return true;
	return !sample->user_depth;
}

void rt_processes_expect(struct rt_processes *processes, const struct rt_sample *sample)
{
	struct rt_process *process =
		processes->partial ? rt_processes_get(processes, (pid_t)sample->pid) : NULL;
	struct rt_proc_state *snapshot;
	bool lacks_leaf, overdue;

	if (!process)
		return;
	/* One look serves a batch of samples from its first on, but each CPU has a batch. */
	lacks_leaf = rt_process_lacks_leaf(process, sample);
	if (lacks_leaf ? sample->time >= process->served_from && sample->time < process->scan_time
		       : sample->time < process->check_time)
		return;
	process->check_time = rt_now();
	if (is_explained(process, sample))
		return;
	process->scan_time = process->check_time;
	process->served_from = sample->time;
	snapshot = rt_proc_state_take(processes->modules, process, true);
	overdue = snapshot && (lacks_leaf || !process->announced) && tells_of(snapshot, sample);
	add_snapshot(processes, process->pid, snapshot, overdue ? sample->time : 0);
}

/* perf does not tell of munmap(). The size of a process's code costs less than its mappings. */
static void look_for_changes(struct rt_processes *processes, struct rt_process *process)
{
	bool unheard = processes->partial || process->known_time < processes->lost_until;
	uint64_t size;

	if (!rt_process_is_running(process))
		return;
	size = rt_status_read(process->pid, "VmLib", 10).last +
	       rt_status_read(process->pid, "VmExe", 10).last;
	if (size && (size != process->code_size || unheard))
		look(processes, process, unheard, 0);
	process->code_size = size;
}

/* New mappings of the kernel are made as samples need them. */
static void look_at_kernel(struct rt_processes *processes)
{
	struct rt_module *kernel = rt_module_of_kernel(processes->modules);

	if (!kernel)
		return;
	rt_map_each(process, &processes->by_pid)
		if (kernel != processes->kernel)
			rt_mappings_free(&process->kernel);
	rt_module_release(processes->kernel);
	processes->kernel = kernel;
}

/* Also if its parent has not yet waited for it. */
static bool has_exited(pid_t pid)
{
	struct pollfd exit = { .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN };

	if (exit.fd < 0)
		return getpgid(pid) < 0 && errno == ESRCH;
	poll(&exit, 1, 0);
	close(exit.fd);
	return exit.revents & POLLIN;
}

/* @members is NULL where a process leaves the scope only by its exit. */
static void check_presence(struct rt_processes *processes, struct rt_process *process,
			   const struct rt_dict *members)
{
	bool exited = has_exited(process->pid);
	uint64_t now = rt_now();

	if (exited) {
		process->gone_time = now;
		if (!process->exited)
			rt_timeline_add(processes->timeline,
					&(struct rt_timeline_event){ .time = now,
								     .kind = RT_GONE,
								     .pid = process->pid });
	} else if (members && rt_dict_find(members, &process->pid, sizeof(pid_t)) < 0) {
		process->gone_time = now;
	}
}

static void forget_the_gone(struct rt_processes *processes, const struct rt_dict *members,
			    uint64_t reached)
{
	typeof(processes->by_pid) all = processes->by_pid;

	processes->by_pid.dict = (struct rt_dict){ 0 };
	rt_map_each(process, &all) {
		struct rt_process *place = NULL;

		if (!process->gone_time)
			check_presence(processes, process, members);
		/* The first process stays, as it is given unsampled time at the end. */
		if (!process->gone_time || process->gone_time > reached ||
		    (process->pid == processes->config->pid &&
		     processes->config->scope < RT_SCOPE_CGROUP))
			place = rt_processes_get(processes, process->pid);
		if (place)
			*place = *process;
		else
			rt_process_clear(process);
	}
	rt_dict_free(&all.dict);
}

/* Nothing tells of a process that is moved into a cgroup. */
static void meet_newcomers(struct rt_processes *processes, const struct rt_dict *members)
{
	for (uint32_t i = 0; i < members->count; i++) {
		struct rt_process *process =
			rt_processes_find(processes, rt_members_at(members, i));

		if (!process || !process->announced)
			rt_processes_introduce(processes, rt_members_at(members, i));
	}
}

void rt_processes_name_late(struct rt_processes *processes, uint64_t time)
{
	rt_map_each(process, &processes->by_pid) {
		struct rt_row_target target = { processes->rows,
						{ 0, process->pid, process->pid, 0 } };

		rt_late_write(&target, process, time);
	}
}

void rt_processes_sweep(struct rt_processes *processes, uint64_t reached)
{
	bool listed = processes->config->scope == RT_SCOPE_CGROUP;
	struct rt_dict members = { 0 }, *by_pid = &processes->by_pid.dict;

	rt_processes_name_late(processes, reached);
	if (listed)
		rt_members_list(&members, processes->config, processes->cgroup);
	forget_the_gone(processes, listed ? &members : NULL, reached);
	meet_newcomers(processes, &members);
	rt_dict_free(&members);
	for (uint32_t i = 0; i < by_pid->count && i < LOOKS_IN_A_SWEEP; i++)
		look_for_changes(processes,
				 rt_dict_value(by_pid, processes->next_look++ % by_pid->count));
	look_at_kernel(processes);
	rt_processes_forget_libraries(processes);
}

void rt_processes_free(struct rt_processes *processes)
{
	rt_map_each(process, &processes->by_pid)
		rt_process_clear(process);
	rt_dict_free(&processes->by_pid.dict);
	rt_processes_forget_libraries(processes);
	rt_module_release(processes->kernel);
	rt_module_release(processes->markers);
	if (processes->config && processes->cgroup >= 0)
		close(processes->cgroup);
}
