/* SPDX-License-Identifier: MIT */
/* Walks the user part of the current thread's stack. */
#pragma once

#include "bpf/lookup.h"
#include "bpf/sample.h"
#include "bpf/unwind.h"

#define MAX_FRAMES (RT_PART_FRAMES + RT_USER_FRAMES + 1)
#define RECENT_CODE 8
#define SMALLEST_PAGE 4096
#define WINDOW 512 /* a read costs more to set up than a few frames cost to copy */

/* A sample in the making. Each CPU has one, and its users run with interrupts off. */
struct walk {
	struct rt_registers registers;
	bool unfinished; /* user space must go on from @registers */
	__u32 second;
	__u32 code_count;
	struct search search;
	struct code code[RECENT_CODE];
	__u64 window_start, window_size;
	__u8 window[SMALLEST_PAGE];
	__u64 sample[sizeof(struct rt_sample) / sizeof(__u64) + MAX_FRAMES];
};

static __always_inline struct rt_sample *sample_of(struct walk *walk)
{
	return (struct rt_sample *)walk->sample;
}

/* Stops at the end of the page, as the next may be absent. */
__noinline int move_window(struct walk *walk, __u64 address)
{
	__u64 size = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (!walk)
		return false;
	if (size < sizeof(__u64))
		size = sizeof(__u64);
	OPAQUE(size);
	if (size > WINDOW)
		size = WINDOW;
	walk->window_start = address;
	walk->window_size = bpf_probe_read_user(walk->window, size, (void *)address) ? 0 : size - 7;
	return walk->window_size != 0;
}

RT_STEP_INLINE bool rt_unwind_read(void *memory, __u64 address, __u64 *word)
{
	struct walk *walk = memory;

	/* Saved registers lie just below the return address, which is read first. */
	if (address - walk->window_start >= walk->window_size &&
	    !move_window(walk, address - (address % SMALLEST_PAGE < 64 ? address % 64 : 64)))
		return false;
	address -= walk->window_start;
	OPAQUE(address);
	*word = *(__u64 *)&walk->window[address % WINDOW];
	return true;
}

/* Returns an enum rt_step. Like all global functions, it is verified once, and by itself. */
__noinline int step(struct walk *walk, __u32 rule)
{
	return walk ? rt_unwind_step(&walk->registers, rule, walk) : RT_STEP_BROKEN;
}

/* Returns an index into @walk->code, or a negated enum code_state. */
__noinline int recall_code(struct walk *walk, __u64 address)
{
	__u64 index;
	__u32 *used;
	int state;

	if (!walk)
		return -CODE_UNKNOWN;
	for (index = 0; index < RECENT_CODE && index < walk->code_count; index++)
		if (walk->code[index].start <= address && address < walk->code[index].end)
			return (int)index;
	index = walk->code_count++ % RECENT_CODE;
	state = find_code(address, &walk->code[index]);
	if (state != CODE_KNOWN)
		return -state;
	/* All CPUs share the line, so it is written once a second. */
	used = &table_used[walk->code[index].table.id % RT_MAX_TABLES];
	if (*used != walk->second)
		*used = walk->second;
	return (int)index;
}

static __always_inline void add_frame(struct walk *walk, __u64 address)
{
	struct rt_sample *sample = sample_of(walk);
	__u64 index = sample->kernel_depth + sample->user_depth;

	OPAQUE(index);
	if (index >= MAX_FRAMES)
		return;
	sample->frames[index] = address;
	sample->user_depth++;
}

/* Returns whether the walk is over. */
__noinline int take_frame(struct walk *walk)
{
	__u64 address;
	__s64 rule = -ENOENT;
	int index, result;

	if (!walk)
		return true;
	address = rt_unwind_address(&walk->registers);
	index = recall_code(walk, address);
	if (index == -NOT_CODE || sample_of(walk)->user_depth == RT_USER_FRAMES) {
		add_frame(walk, index == -NOT_CODE ? RT_FRAME_BROKEN : RT_FRAME_TRUNCATED);
		return true;
	}
	if (index >= 0)
		rule = find_rule(&walk->code[index & (RECENT_CODE - 1)], address, &walk->search);
	if (rule < 0) {
		walk->unfinished = true;
		return true;
	}
	add_frame(walk, address);
	result = step(walk, rule);
	if (result == RT_STEP_BROKEN && rt_unwind_doubtful(&walk->registers, rule))
		sample_of(walk)->user_depth--;
	if (result != RT_STEP_CALLER && result != RT_STEP_END)
		add_frame(walk, RT_FRAME_BROKEN);
	return result != RT_STEP_CALLER;
}

static long next_frame(__u32 round, struct walk **walk)
{
	(void)round;
	return take_frame(*walk) ? 1 : 0;
}

/* Those of the thread's last entry to the kernel, be that this interrupt. */
static __always_inline void read_registers(struct rt_registers *registers)
{
	struct pt_regs *saved = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

#ifdef __TARGET_ARCH_arm64
	*registers = (struct rt_registers){ .pc = saved->pc,
					    .sp = saved->sp,
					    .fp = saved->regs[29],
					    .extra = saved->regs[30],
					    .exact = 1 };
#else
	*registers = (struct rt_registers){ .pc = saved->ip,
					    .sp = saved->sp,
					    .fp = saved->bp,
					    .extra = saved->bx,
					    .exact = 1,
					    .scratch = { [RT_RAX] = saved->ax,
							 [RT_RDI] = saved->di,
							 [RT_R9] = saved->r9,
							 [RT_R10] = saved->r10,
							 [RT_R11] = saved->r11 } };
#endif
}

/* Adds to the sample's frames, from @walk->registers on. */
static __always_inline void walk_stack(struct walk *walk)
{
	walk->code_count = 0;
	walk->window_size = 0;
	walk->second = sample_of(walk)->time / 1000000000;
	bpf_loop(RT_USER_FRAMES + 1, next_frame, &walk, 0);
}
