/* SPDX-License-Identifier: MIT */
/* The kernel's types, cut to the fields that we read. libbpf finds their offsets at load time. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define PROC_PID_INIT_INO 0xeffffffc
#define MAX_PID_NS_LEVEL 32
#define TASK_DEAD 0x80
#define VM_EXEC 0x4
#define VM_MAYSHARE 0x80

/* Makes the compiler check the very register that the verifier will see used. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

enum maple_type {
	maple_arange_64 = 3,
	maple_leaf_64 = 1
};

enum task_dumpable {
	TASK_DUMPABLE_OWNER = 1
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

typedef struct {
	__u32 val;
} kuid_t, kgid_t;

struct user_namespace {
	struct user_namespace *parent;
	int level;
	kuid_t owner;
};

struct cred {
	kuid_t uid, euid, suid;
	kgid_t gid, egid, sgid;
	struct {
		__u64 val;
	} cap_permitted;
	struct user_namespace *user_ns;
};

struct task_exec_state {
	enum task_dumpable dumpable;
	struct user_namespace *user_ns;
};

struct io_wq {
	struct task_struct *task;
};

struct io_worker {
	struct io_wq *wq;
	struct io_wqe {
		struct io_wq *wq;
	} * wqe; /* up to Linux 6.3 */
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct cgroup_subsys_state {
		struct cgroup *cgroup;
		struct cgroup_subsys_state *parent;
	} self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct timespec64 {
	long long tv_sec;
	long tv_nsec;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	unsigned int i_nlink;
	long long i_size;
	__u32 i_generation;
	struct timespec64 i_mtime;   /* up to Linux 6.6 */
	struct timespec64 __i_mtime; /* up to 6.10 */
	long long i_mtime_sec;
	__u32 i_mtime_nsec;
};

struct file {
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct mm_struct *vm_mm;
	struct file *vm_file;
	void *vm_private_data;
};

struct maple_tree {
	void *ma_root;
};

struct maple_range_64 {
	unsigned long pivot[15];
	void *slot[16];
};

struct maple_arange_64 {
	unsigned long pivot[9];
	void *slot[10];
};

struct mm_struct {
	struct maple_tree mm_mt;
	unsigned long start_code, end_code, start_stack, arg_start, arg_end;
	struct seqcount {
		unsigned int sequence;
	} mm_lock_seq; /* counts the changes to the areas */
	unsigned long flags;
	struct user_namespace *user_ns;
};

/* From Linux 6.18. */
struct mm_struct___bitmap {
	struct {
		unsigned long bits;
	} flags;
};

/* From Linux 6.4 that was an int at first. */
struct mm_struct___int {
	int mm_lock_seq;
};

struct thread_struct {
#ifdef __TARGET_ARCH_arm64
	struct {
		unsigned long tp_value;
	} uw;
#else
	unsigned long fsbase;
#endif
};

struct task_struct {
	int pid, tgid;
	unsigned int flags;
	void *stack, *worker_private;
	const void *cpus_ptr;
	struct css_set *cgroups;
	const struct cred *real_cred;
	struct task_exec_state *exec_state; /* where it exists, the mm has no such state */
	struct {
		unsigned long sig[1];
	} blocked;
	struct sched_entity {
		__u64 sum_exec_runtime;
	} se;
	__u64 start_time, self_exec_id;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	char comm[16];
	struct thread_struct thread;
};

struct pt_regs {
#ifdef __TARGET_ARCH_arm64
	__u64 regs[31], sp, pc, pstate;
#else
	unsigned long ip, sp, bp, bx, ax, di, r9, r10, r11;
#endif
};

#pragma clang attribute pop
