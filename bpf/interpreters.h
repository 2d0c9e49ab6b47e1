/* SPDX-License-Identifier: MIT */
/* Saves the frames of a thread that an interpreter runs, as bpf/interpreted.h has them. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/python.h"

#define MAX_INTERPRETERS 1024

bool has_interpreters; /* until then, samples are spared the lookups */
struct rt_sent sent;

/*
 * By a process's image, which its forks share. Or, with only an @end_code that counts from the
 * start of the code, for all that run one program; no walk gets far in another of that size.
 */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_INTERPRETERS);
	__type(key, struct rt_image);
	__type(value, struct rt_python_layout);
} interpreters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct rt_python_walk));
} python_walks SEC(".maps");

/* The includer defines this. It sends a record that starts as a sample does. */
static __always_inline bool send_notice(void *record, __u64 size);

RT_PYTHON_INLINE bool rt_python_read(struct rt_python_walk *walk, void *to, __u64 size,
				     __u64 address)
{
	(void)walk;
	return !bpf_probe_read_user(to, size, (void *)address);
}

RT_PYTHON_INLINE struct rt_sent *rt_python_sent(void)
{
	return &sent;
}

RT_PYTHON_INLINE bool rt_python_send(struct rt_python_walk *walk)
{
	__u64 size = rt_description_size(&walk->description);

	OPAQUE(size);
	return size <= sizeof(walk->description) &&
	       send_notice(walk->envelope, sizeof(walk->envelope) + size);
}

static __always_inline struct rt_python_walk *python_walk(void)
{
	return bpf_map_lookup_elem(&python_walks, &(__u32){ 0 });
}

static long take_python_frame(__u32 depth, struct rt_python_walk **walk)
{
	(void)depth;
	return !rt_python_step(*walk);
}

/* Sets the sample's @interpreted_depth. Returns whether its process is an interpreter's. */
__noinline int walk_interpreted(struct rt_sample *sample, __u64 thread)
{
	struct rt_python_walk *walk = python_walk();
	struct task_struct *task = bpf_get_current_task_btf();
	const struct rt_python_layout *layout;
	struct rt_sample *envelope;
	struct rt_image key;

	if (!sample || !walk)
		return false;
	key = (struct rt_image){ sample->image.end_code - task->mm->start_code, 0 };
	layout = bpf_map_lookup_elem(&interpreters, &key);
	key = sample->image;
	layout = layout ?: bpf_map_lookup_elem(&interpreters, &key);
	if (!layout)
		return false;
	walk->layout = *layout;
	walk->salt = rt_mix(sample->image.start_stack, sample->pid);
	walk->time = sample->time;
	envelope = (struct rt_sample *)walk->envelope;
	envelope->kind = RT_SAMPLE_FUNCTION;
	envelope->pid = sample->pid;
	if (rt_python_begin(walk, thread))
		bpf_loop(RT_MAX_SAVED, take_python_frame, &walk, 0);
	sample->interpreted_depth = walk->count;
	return true;
}

/* Puts those frames at @to, which has room for all that a walk can save. */
static __always_inline void copy_interpreted(__u64 *to, const struct rt_sample *sample)
{
	__u64 size = sample->interpreted_depth * sizeof(__u64);
	struct rt_python_walk *walk = size ? python_walk() : NULL;

	OPAQUE(size);
	if (walk && size <= sizeof(walk->saved))
		bpf_probe_read_kernel(to, size, walk->saved);
}

static __always_inline bool returns_to_trampoline(const struct rt_registers *registers)
{
	__u64 code = 0;

	bpf_probe_read_user(&code, RT_PYTHON_TRAMPOLINE_END_SIZE, (void *)registers->pc);
	return code == RT_PYTHON_TRAMPOLINE_END;
}
