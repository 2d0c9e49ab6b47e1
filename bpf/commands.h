/* SPDX-License-Identifier: MIT */
/* Sends the command line of each exec. They have their own ring, so that they cost no sample. */
#pragma once

#include "bpf/command.h"
#include "bpf/kernel.h"

struct command_space {
	struct rt_command command;
	char arguments[RT_COMMAND_SIZE];
};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 512 << 10);
} commands SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct command_space));
} command_space SEC(".maps");

/* At sched_process_exec, when the kernel has just written the arguments to the new stack. */
static void send_command(struct task_struct *task, __u32 pid)
{
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	__u64 start = BPF_CORE_READ(mm, arg_start), size = BPF_CORE_READ(mm, arg_end) - start;
	struct command_space *space = bpf_map_lookup_elem(&command_space, &(__u32){ 0 });

	if (size > RT_COMMAND_SIZE)
		size = RT_COMMAND_SIZE;
	if (!space || bpf_probe_read_user(space->arguments, size, (void *)start))
		return;
	space->command = (struct rt_command){ bpf_ktime_get_ns(), pid };
	bpf_ringbuf_output(&commands, space, sizeof(space->command) + size, BPF_RB_NO_WAKEUP);
}
