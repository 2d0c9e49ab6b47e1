/* SPDX-License-Identifier: MIT */
/*
 * Walks the user part of the current thread's stack.
 *
 * Calls are dear in a kernel that guards its returns, so the usual frame makes few. The rest is in
 * global functions, which the verifier checks once each, and whose pointers it takes for nullable.
 */
#pragma once

#include "bpf/interpreters.h"
#include "bpf/lookup.h"
#include "bpf/sample.h"
#include "bpf/unwind.h"

#define MAX_FRAMES (RT_PART_FRAMES + RT_USER_FRAMES + 1)
#define RECENT_CODE 8
#define SMALLEST_PAGE 4096
#define WINDOW 2048 /* a read costs more to set up than a dozen frames cost to copy */

/* A sample in the making. Each CPU has one, and its users run with interrupts off. */
struct walk {
	struct rt_registers registers;
	bool unfinished;  /* user space must go on from @registers */
	bool interpreted; /* the process is an interpreter's */
	struct search search;
	struct rt_activity_mark mark;
	struct areas_version version; /* with @second, what @code is good for */
	__u32 second;
	__u32 code_count, code_index; /* how many were found, and the last one used */
	struct code code[RECENT_CODE];
	__u64 window_start, window_size;
	__u8 window[SMALLEST_PAGE];
	__u64 sample[sizeof(struct rt_sample) / sizeof(__u64) + MAX_FRAMES + RT_ACTIVITY_WORDS +
		     RT_MAX_SAVED];
};

static __always_inline struct rt_sample *sample_of(struct walk *walk)
{
	return (struct rt_sample *)walk->sample;
}

/* Stops at the end of the page, as the next may be absent. */
__noinline int move_window(struct walk *walk, __u64 address)
{
	__u64 size;

	if (!walk)
		return false;
	/* Saved registers lie just below the return address, which is read first. */
	address -= address % SMALLEST_PAGE < 64 ? address % 64 : 64;
	size = SMALLEST_PAGE - address % SMALLEST_PAGE;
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
	const __u64 *place;

	if (address - walk->window_start >= walk->window_size && !move_window(walk, address))
		return false;
	address -= walk->window_start;
	OPAQUE(address);
	/* Through a variable, or clang would load it byte by byte. */
	place = (const void *)&walk->window[address % WINDOW];
	*word = *place;
	return true;
}

/* Returns an enum rt_step. Inlined, its large frame would lie under every lookup's. */
__noinline int step(struct walk *walk, __u32 rule)
{
	return walk ? rt_unwind_step(&walk->registers, rule, walk) : RT_STEP_BROKEN;
}

static __always_inline struct code *current_code(struct walk *walk)
{
	return &walk->code[walk->code_index % RECENT_CODE];
}

static __always_inline bool covers(const struct code *code, __u64 address)
{
	return address - code->start < code->end - code->start;
}

/* Makes the code at @address the current. Returns an enum code_state. */
__noinline int enter_code(struct walk *walk, __u64 address)
{
	struct code code = { 0 };
	__u32 *used;
	int state;

	if (!walk)
		return CODE_UNKNOWN;
	for (__u32 index = 0; index < RECENT_CODE && index < walk->code_count; index++) {
		walk->code_index = index;
		if (covers(&walk->code[index], address))
			return CODE_KNOWN;
	}
	state = find_code(address, &code);
	if (state != CODE_KNOWN)
		return state;
	walk->code_index = walk->code_count++;
	*current_code(walk) = code;
	/* All CPUs share the line, so it is written once a second. */
	used = &table_used[code.table.id % RT_MAX_TABLES];
	if (*used != walk->second)
		*used = walk->second;
	return CODE_KNOWN;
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

struct loop {
	struct walk *walk;
	struct cache *cache;
};

/* Returns whether the walk is over. */
static long take_frame(__u32 depth, struct loop *loop)
{
	struct walk *walk = loop->walk;
	__u64 address = rt_unwind_address(&walk->registers);
	int state = CODE_KNOWN, result;
	__s64 rule = -ENOENT;

	if (!covers(current_code(walk), address))
		state = enter_code(walk, address);
	if (state == NOT_CODE || depth == RT_USER_FRAMES) {
		add_frame(walk, state == NOT_CODE ? RT_FRAME_BROKEN : RT_FRAME_TRUNCATED);
		return true;
	}
	if (state == CODE_KNOWN)
		rule = find_rule(current_code(walk), address, &walk->search, loop->cache);
	if (rule < 0) {
		walk->unfinished = true;
		return true;
	}
	if (rule == RT_RULE_NONE && walk->interpreted && returns_to_trampoline(&walk->registers))
		rule = RT_RULE_PYTHON_TRAMPOLINE;
	add_frame(walk, address);
	result = step(walk, rule);
	if (result == RT_STEP_CALLER)
		return false;
	if (result == RT_STEP_BROKEN && rt_unwind_doubtful(&walk->registers, rule))
		sample_of(walk)->user_depth--;
	if (result != RT_STEP_END)
		add_frame(walk, RT_FRAME_BROKEN);
	return true;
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

/* The last sample's code serves again if no area has changed, but for a second at most. */
static __always_inline void check_code(struct walk *walk)
{
	__u32 second = sample_of(walk)->time / 1000000000;
	struct areas_version now, *then = &walk->version;

	if (read_version(&now) && second == walk->second && now.start_time == then->start_time &&
	    now.exec_count == then->exec_count && now.mm == then->mm &&
	    now.change_count == then->change_count)
		return;
	*then = now;
	walk->second = second;
	walk->code_count = walk->code_index = 0;
	walk->code[0] = (struct code){ 0 };
}

/* Adds to the sample's frames, from @walk->registers on. */
__noinline int walk_stack(struct walk *walk)
{
	struct loop loop = { walk, bpf_map_lookup_elem(&caches, &(__u32){ 0 }) };

	if (!loop.walk || !loop.cache)
		return 0;
	warm_up(loop.cache);
	check_code(walk);
	walk->window_size = 0;
	bpf_loop(RT_USER_FRAMES + 1, take_frame, &loop, 0);
	return 0;
}
