/* SPDX-License-Identifier: MIT */
/* Reads the current thread's activity out of its memory. */
#pragma once

#include "bpf/walk.h"

#define MAX_PROCESSES 4096

bool has_activities; /* until then, samples are spared the lookup */

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_PROCESSES);
	__type(key, __u32);
	__type(value, struct rt_activity_offsets);
} activities SEC(".maps");

static __always_inline __u64 thread_pointer(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

#ifdef __TARGET_ARCH_arm64
	return task->thread.uw.tp_value;
#else
	return task->thread.fsbase;
#endif
}

__noinline int read_activity(struct walk *walk)
{
	struct rt_activity_offsets *offsets;
	__u32 pid; /* Linux 6.1 takes no key that lies behind an argument */

	if (!walk)
		return 0;
	pid = sample_of(walk)->pid;
	offsets = bpf_map_lookup_elem(&activities, &pid);
	for (int i = 0; offsets && i < RT_LIBRARY_COPIES && offsets->of[i]; i++) {
		bpf_probe_read_user(&walk->mark, sizeof(walk->mark),
				    (void *)(thread_pointer() + offsets->of[i]));
		if (rt_mark_has_activity(&walk->mark)) {
			sample_of(walk)->activity_words = RT_ACTIVITY_WORDS;
			break;
		}
	}
	return 0;
}
