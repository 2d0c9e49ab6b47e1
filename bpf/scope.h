/* SPDX-License-Identifier: MIT */
/*
 * Which processes are sampled: all that we can see, those in a cgroup, or those with a bit for
 * their pid. Every new process takes its parent's bit before it first runs, so an exit needs no
 * clean-up and a reused pid inherits nothing from its past.
 */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sample.h"

#define MAX_CGROUP_DEPTH 64

const volatile __u64 pid_namespace, namespace_device; /* its inode, and that one's device */
const volatile bool by_pid, by_cgroup;
const volatile __u64 cgroup_id;

__u64 scope[RT_PID_LIMIT / 64];
__u32 held_pid; /* joins the scope at its next exec */

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} cgroup SEC(".maps");

/* Global, so that the verifier goes through the loop once. */
__noinline __u32 our_number(__u64 address)
{
	struct pid *pid = (void *)address;
	void *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u64 level = 0; level <= MAX_PID_NS_LEVEL && level <= deepest; level++) {
		struct upid *number = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* 0 if our namespace cannot see the task. The helper for this fails for nested namespaces. */
static __always_inline __u32 tid_of(struct task_struct *task)
{
	return our_number((__u64)BPF_CORE_READ(task, thread_pid));
}

static __u32 pid_of(struct task_struct *task)
{
	return tid_of(BPF_CORE_READ(task, group_leader));
}

static __always_inline struct bpf_pidns_info current_ids(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct bpf_pidns_info ids;

	if (pid_namespace == PROC_PID_INIT_INO)
		return (struct bpf_pidns_info){ task->thread_pid ? task->pid : 0, task->tgid };
	if (bpf_get_ns_current_pid_tgid(namespace_device, pid_namespace, &ids, sizeof(ids)))
		ids = (struct bpf_pidns_info){ .pid = tid_of(task), .tgid = pid_of(task) };
	return ids;
}

static __u64 *scope_word(__u32 pid)
{
	return &scope[pid % RT_PID_LIMIT / 64];
}

static bool in_scope(__u32 pid)
{
	return *scope_word(pid) >> pid % 64 & 1;
}

static __always_inline bool is_current_in_scope(__u32 pid)
{
	if (by_pid)
		return in_scope(pid);
	return pid && (!by_cgroup || bpf_current_task_under_cgroup(&cgroup, 0) == 1);
}

/* Of any task, for which Linux 6.1 has no helper. */
__noinline int is_task_in_scope(__u64 address)
{
	struct task_struct *task = (void *)address;
	struct cgroup *group;

	if (!by_cgroup)
		return in_scope(pid_of(task));
	group = BPF_CORE_READ(task, cgroups, dfl_cgrp);
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && group; depth++) {
		if (BPF_CORE_READ(group, kn, id) == cgroup_id)
			return true;
		group = BPF_CORE_READ(group, self.parent, cgroup);
	}
	return false;
}

static void set_scope(__u32 pid, bool member)
{
	if (member)
		__sync_fetch_and_or(scope_word(pid), 1ULL << pid % 64);
	else
		__sync_fetch_and_and(scope_word(pid), ~(1ULL << pid % 64));
}

SEC("raw_tp/sched_process_fork")
int ringtrace_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	__u32 pid;

	if (BPF_CORE_READ(child, group_leader) != child)
		return 0;
	pid = tid_of(child);
	if (pid)
		set_scope(pid, in_scope(pid_of(parent)));
	return 0;
}

static void release_held(__u32 pid)
{
	if (pid && pid == held_pid) {
		set_scope(pid, true);
		held_pid = 0;
	}
}
