/* SPDX-License-Identifier: MIT */
/* Tells the threads that the library starts, and its finisher, from the program's own. */
#pragma once

#include "bpf/kernel.h"

#define PF_IO_WORKER 0x10
#define BLOCKABLE_SIGNALS 0x7ffbfeffULL /* the first 31, without SIGKILL and SIGSTOP */
/* "ringtrace-" and "ringtrace-finis", as the words of a name hold them. */
#define PREFIX_START 0x63617274676e6972ULL
#define PREFIX_END 0x2d65
#define FINISHER_END 0x73696e69662d65ULL

/* The thread whose requests a worker of io_uring serves, or NULL. */
static __always_inline struct task_struct *owner_of(struct io_worker *worker)
{
	if (bpf_core_field_exists(worker->wq))
		return BPF_CORE_READ(worker, wq, task);
	return bpf_core_field_exists(worker->wqe) ? BPF_CORE_READ(worker, wqe, wq, task) : NULL;
}

/* A program's name, which its threads bear, may start as ours do. */
static __always_inline bool is_our_thread(struct task_struct *current)
{
	struct task_struct *task = current;
	__u64 name[2] = {}, program[2] = {};

	if (*(__u64 *)current->comm == PREFIX_START && ((__u64 *)current->comm)[1] == FINISHER_END)
		return true;
	if (current->flags & PF_IO_WORKER)
		task = owner_of(current->worker_private);
	else if ((current->blocked.sig[0] & BLOCKABLE_SIGNALS) != BLOCKABLE_SIGNALS)
		return false;
	bpf_core_read_str(name, sizeof(name), &task->comm);
	BPF_CORE_READ_STR_INTO(&program, task, group_leader, comm);
	return name[0] == PREFIX_START && (__u16)name[1] == PREFIX_END &&
	       (name[0] != program[0] || name[1] != program[1]);
}
