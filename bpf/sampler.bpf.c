// SPDX-License-Identifier: MIT
/* Runs at each tick of a CPU's clock event, and records the running thread if it is in scope. */
#include "bpf/scope.h"

#define PART_SIZE (RT_PART_FRAMES * sizeof(__u64))

char LICENSE[] SEC("license") = "Dual MIT/GPL";

__u64 dropped;

/* Whole stacks go through the ring: a stack map would lose those whose hashes collide. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* A reservation's size must be constant, so a sample is put together here and then copied. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct rt_sample) + 2 * PART_SIZE);
} scratch SEC(".maps");

/* Returns the size in bytes. */
static __always_inline __u64 take_stack(void *context, void *frames, __u64 flags)
{
	__u64 size = bpf_get_stack(context, frames, PART_SIZE, flags);

	if (size > PART_SIZE)
		return 0;
	for (__u64 i = 1; i < RT_PART_FRAMES && i < size / sizeof(__u64); i++)
		((__u64 *)frames)[i]--;
	return size;
}

static __always_inline void describe(struct rt_sample *sample, struct task_struct *task)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);

	sample->time = bpf_ktime_get_ns();
	sample->tid = tid_of(task);
	sample->cpu = bpf_get_smp_processor_id();
	sample->image.end_code = BPF_CORE_READ(mm, end_code);
	sample->image.start_stack = sample->image.end_code ? BPF_CORE_READ(mm, start_stack) : 0;
	BPF_CORE_READ_INTO(&sample->process_name, task, group_leader, comm);
	BPF_CORE_READ_INTO(&sample->thread_name, task, comm);
}

SEC("perf_event")
int ringtrace_sample(void *context)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u32 pid = pid_of(task), zero = 0;
	struct rt_sample *sample;
	__u64 kernel, user = 0;

	if (!in_scope(pid))
		return 0;
	sample = bpf_map_lookup_elem(&scratch, &zero);
	if (!sample)
		return 0;
	sample->pid = pid;
	describe(sample, task);
	/* A thread that has given up its id is no longer charged to its process. */
	if (!sample->tid)
		return 0;

	kernel = take_stack(context, sample->frames, 0);
	/* Halfway through an exec, the user registers are still the old program's. */
	if (sample->image.end_code)
		user = take_stack(context, (void *)sample->frames + kernel, BPF_F_USER_STACK);
	sample->kernel_depth = kernel / sizeof(__u64);
	sample->user_depth = user / sizeof(__u64);
	if (bpf_ringbuf_output(&samples, sample, sizeof(*sample) + kernel + user, BPF_RB_NO_WAKEUP))
		__sync_fetch_and_add(&dropped, 1);
	return 0;
}
