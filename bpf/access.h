/* SPDX-License-Identifier: MIT */
/*
 * With file capabilities, only tasks that our caller could ptrace are sampled. This is the kernel's
 * ptrace_may_access() for a caller without capabilities. It is asked at each sample, since an exec
 * or a prctl() can change the answer. What cannot be read counts as a refusal.
 */
#pragma once

#include "bpf/kernel.h"

#define MAX_USER_NS_LEVEL 32
#define DUMPABLE_MASK 3
#define DUMPABLE_BY_USER 1

const volatile bool limited;
const volatile __u32 caller_uid, caller_gid;

/* Whoever makes a user namespace has every capability in it, and in those below. */
__noinline int is_callers_namespace(__u64 address)
{
	struct user_namespace *users = (void *)address;

	for (int i = 0; i <= MAX_USER_NS_LEVEL && users; i++) {
		if (BPF_CORE_READ(users, level) == 1)
			return BPF_CORE_READ(users, owner.val) == caller_uid;
		users = BPF_CORE_READ(users, parent);
	}
	return false;
}

static __always_inline bool has_callers_rights(const struct cred *cred)
{
	__u64 capabilities = ~0ULL;

	bpf_core_read(&capabilities, sizeof(capabilities), &cred->cap_permitted);
	return !capabilities && BPF_CORE_READ(cred, uid.val) == caller_uid &&
	       BPF_CORE_READ(cred, euid.val) == caller_uid &&
	       BPF_CORE_READ(cred, suid.val) == caller_uid &&
	       BPF_CORE_READ(cred, gid.val) == caller_gid &&
	       BPF_CORE_READ(cred, egid.val) == caller_gid &&
	       BPF_CORE_READ(cred, sgid.val) == caller_gid && !BPF_CORE_READ(cred, user_ns, level);
}

static __always_inline bool is_memory_open(struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	struct mm_struct___bitmap *newer = (void *)mm;
	struct user_namespace *users = NULL;
	__u32 flags = 0;

	if (bpf_core_field_exists(task->exec_state)) {
		flags = BPF_CORE_READ(task, exec_state, dumpable);
		users = BPF_CORE_READ(task, exec_state, user_ns);
	} else if (bpf_core_field_exists(mm->user_ns)) {
		users = BPF_CORE_READ(mm, user_ns);
		if (bpf_core_field_exists(mm->flags))
			flags = BPF_CORE_READ(mm, flags);
		else if (bpf_core_field_exists(newer->flags))
			bpf_core_read(&flags, sizeof(flags), &newer->flags);
	}
	return (flags & DUMPABLE_MASK) == DUMPABLE_BY_USER || is_callers_namespace((__u64)users);
}

static __always_inline bool may_see(struct task_struct *task)
{
	const struct cred *cred;

	if (!limited)
		return true;
	cred = BPF_CORE_READ(task, real_cred);
	return (has_callers_rights(cred) ||
		is_callers_namespace((__u64)BPF_CORE_READ(cred, user_ns))) &&
	       is_memory_open(task);
}
