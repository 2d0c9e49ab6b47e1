/* SPDX-License-Identifier: MIT */
/*
 * What is mapped at an address, read from the kernel's own tree of the process's memory areas. With
 * no copy of the mappings to keep up, no fork, exec or dlclose() can leave us a stale one.
 *
 * bpf_find_vma() would do, but serves only once in an interrupt. So we descend without a lock, and
 * believe only an area that has the address and belongs to this process.
 */
#pragma once

#include "bpf/kernel.h"

#define MAX_TREE_HEIGHT 10
#define MAX_PIVOTS 15
#define PIVOTS_PER_READ 5 /* all the frames of a call chain share 512 bytes of stack */
#define NODE_TAG_MASK 0xffULL

/* Tells a file from any other, and from what it held before it was overwritten. */
struct file_key {
	__u64 system, inode, generation, size, seconds, nanoseconds;
};

static __always_inline __u32 node_type(__u64 node)
{
	return node >> 3 & 0xf;
}

/* Each pivot is the last address of its slot. The last slot in use may have 0 or no pivot. */
__noinline __u64 child_for(__u64 node, __u64 address)
{
	bool inner = node_type(node) == bpf_core_enum_value(enum maple_type, maple_arange_64);
	struct maple_arange_64 *narrow = (void *)(node & ~NODE_TAG_MASK);
	struct maple_range_64 *wide = (void *)narrow;
	__u64 pivots[PIVOTS_PER_READ], child, count = inner ? 9 : MAX_PIVOTS, i;
	unsigned long *first_pivot = wide->pivot;
	void **slots = wide->slot;

	OPAQUE(slots);
	if (inner)
		slots = narrow->slot;
#pragma unroll
	for (i = 0; i < MAX_PIVOTS; i++) {
		__u64 *pivot = &pivots[i % PIVOTS_PER_READ];

		if (pivot == pivots)
			bpf_probe_read_kernel(pivots, sizeof(pivots), first_pivot + i);
		if (i == count || *pivot >= address || (i && !*pivot))
			break;
	}
	bpf_probe_read_kernel(&child, sizeof(child), slots + i);
	return child;
}

static __always_inline struct mm_struct *current_mm(void)
{
	return bpf_get_current_task_btf()->mm;
}

/* While this stays the same, so do the current process's areas. */
struct areas_version {
	__u64 start_time, exec_count, mm, change_count;
};

/* False if this kernel cannot tell. */
static __always_inline bool read_version(struct areas_version *version)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *newer = task->mm;
	struct mm_struct___int *older = (void *)newer;

	*version = (struct areas_version){ task->group_leader->start_time, task->self_exec_id,
					   (__u64)newer, 0 };
	if (bpf_core_field_exists(newer->mm_lock_seq.sequence))
		version->change_count = newer->mm_lock_seq.sequence;
	else if (bpf_core_field_exists(older->mm_lock_seq))
		version->change_count = older->mm_lock_seq;
	else
		return false;
	return true;
}

struct area {
	struct vm_area_struct *vma;
	__u64 start, end, flags;
};

static __always_inline bool find_area(__u64 address, struct area *area)
{
	struct mm_struct *mm = current_mm();
	__u64 node = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
	struct vm_area_struct *vma;
	bool leaf = false;

	for (int level = 0; level < MAX_TREE_HEIGHT && node && !leaf; level++) {
		leaf = node_type(node) == bpf_core_enum_value(enum maple_type, maple_leaf_64);
		node = child_for(node, address);
	}
	area->vma = vma = (void *)node;
	area->start = BPF_CORE_READ(vma, vm_start);
	area->end = BPF_CORE_READ(vma, vm_end);
	area->flags = BPF_CORE_READ(vma, vm_flags);
	return area->start <= address && address < area->end && BPF_CORE_READ(vma, vm_mm) == mm;
}

static __always_inline void read_modified(struct inode *inode, struct file_key *key)
{
	if (bpf_core_field_exists(inode->i_mtime_sec)) {
		key->seconds = BPF_CORE_READ(inode, i_mtime_sec);
		key->nanoseconds = BPF_CORE_READ(inode, i_mtime_nsec);
	} else if (bpf_core_field_exists(inode->__i_mtime)) {
		key->seconds = BPF_CORE_READ(inode, __i_mtime.tv_sec);
		key->nanoseconds = BPF_CORE_READ(inode, __i_mtime.tv_nsec);
	} else {
		key->seconds = BPF_CORE_READ(inode, i_mtime.tv_sec);
		key->nanoseconds = BPF_CORE_READ(inode, i_mtime.tv_nsec);
	}
}

/* False for anonymous memory. The vDSO has no file, but the same private data everywhere. */
static __always_inline bool identify(struct vm_area_struct *vma, struct file_key *key)
{
	struct inode *inode = BPF_CORE_READ(vma, vm_file, f_inode);

	if (!inode) {
		*key = (struct file_key){ .system = (__u64)BPF_CORE_READ(vma, vm_private_data) };
		return key->system;
	}
	key->system = (__u64)BPF_CORE_READ(inode, i_sb);
	key->inode = BPF_CORE_READ(inode, i_ino);
	key->generation = BPF_CORE_READ(inode, i_generation);
	key->size = BPF_CORE_READ(inode, i_size);
	read_modified(inode, key);
	return true;
}
