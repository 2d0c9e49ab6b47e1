/* SPDX-License-Identifier: MIT */
/*
 * One step from a frame to its caller: the same code in the kernel, the flusher and the program.
 * A walk records rt_unwind_address(), finds the rule for that address, steps, and repeats.
 */
#pragma once

#include <stdbool.h>

#include "bpf/rule.h"

#define RT_STEP_INLINE static inline __attribute__((always_inline))

#define RT_LOWEST_CODE 0x1000
#define RT_ADDRESS_LIMIT (1ULL << (RT_AARCH64 ? 48 : 47))
#define RT_MAX_CHAINED_FRAME (1 << 20) /* a frame pointer further from sp is taken for data */

enum rt_step {
	RT_STEP_CALLER, /* the registers are now the caller's; otherwise they are untouched */
	RT_STEP_END,	/* the stack is whole */
	RT_STEP_BROKEN,
	RT_STEP_UNREADABLE,
};

/* The includer defines this. It reads the 8 bytes at @address, or returns false. */
RT_STEP_INLINE bool rt_unwind_read(void *memory, __u64 address, __u64 *word);

/* A call may be its function's last instruction, so a return address stands for the byte before. */
RT_STEP_INLINE __u64 rt_unwind_address(const struct rt_registers *registers)
{
	return registers->pc - 1 + registers->exact;
}

/* The caller's registers, until they are known to be good. */
struct rt_unwound {
	__u64 pc, sp, fp, extra;
};

RT_STEP_INLINE enum rt_step rt_step_to(struct rt_registers *registers,
				       const struct rt_unwound *caller, bool exact, bool chained)
{
	/* Pointer authentication signs a return address in its upper bits. */
	__u64 pc = RT_AARCH64 ? caller->pc & (RT_ADDRESS_LIMIT - 1) : caller->pc;

	if (pc - RT_LOWEST_CODE >= RT_ADDRESS_LIMIT - RT_LOWEST_CODE)
		return RT_STEP_BROKEN;
	registers->pc = pc;
	registers->sp = caller->sp;
	registers->fp = caller->fp;
	registers->extra = caller->extra;
	registers->exact = exact;
	registers->chained = chained;
	return RT_STEP_CALLER;
}

/* Code that has no rows may use fp for anything, so what it points at must look like a frame. */
RT_STEP_INLINE enum rt_step rt_step_chain(struct rt_registers *registers, void *memory)
{
	struct rt_unwound caller = { .sp = registers->fp + 16 };
	__u64 fp = registers->fp;

	if (!fp && registers->chained)
		return RT_STEP_END;
	/* Go keeps its aarch64 frame record one word below sp. */
	if (fp % 8 || fp + 8 * RT_AARCH64 - registers->sp > RT_MAX_CHAINED_FRAME)
		return RT_STEP_BROKEN;
	if (!rt_unwind_read(memory, fp, &caller.fp) || !rt_unwind_read(memory, fp + 8, &caller.pc))
		return RT_STEP_UNREADABLE;
	/* An address in the frame itself, or just above it, is not code. */
	if (caller.pc - registers->sp < caller.sp + 4096 - registers->sp)
		return RT_STEP_BROKEN;
	return rt_step_to(registers, &caller, false, true);
}

/* The handler may have run on another stack, so sp may move either way. */
RT_STEP_INLINE enum rt_step rt_step_signal(struct rt_registers *registers, void *memory)
{
	struct rt_unwound caller;
	__u64 sp = registers->sp;

	/* There a frame record does not tell its caller's sp. */
	if (RT_AARCH64 && registers->chained)
		return RT_STEP_BROKEN;
	if (!rt_unwind_read(memory, sp + 8ULL * RT_SIGNAL_FP, &caller.fp) ||
	    !rt_unwind_read(memory, sp + 8ULL * RT_SIGNAL_EXTRA, &caller.extra) ||
	    !rt_unwind_read(memory, sp + 8ULL * RT_SIGNAL_SP, &caller.sp) ||
	    !rt_unwind_read(memory, sp + 8ULL * RT_SIGNAL_PC, &caller.pc))
		return RT_STEP_UNREADABLE;
	if (rt_step_to(registers, &caller, true, false) != RT_STEP_CALLER)
		return RT_STEP_BROKEN;
	__builtin_memset(registers->scratch, 0, sizeof(registers->scratch));
	return RT_STEP_CALLER;
}

/* CFI goes on naming a slot after an epilogue has popped it, and a stack copy starts at sp. */
RT_STEP_INLINE bool rt_step_restore(const struct rt_registers *registers, void *memory, __u32 slot,
				    __u64 address, __u64 *value)
{
	if (slot == RT_SLOT_LOST)
		*value = 0;
	else if (slot != RT_SLOT_SAME && address >= registers->sp)
		return rt_unwind_read(memory, address, value);
	return true;
}

#if RT_AARCH64

RT_STEP_INLINE enum rt_step rt_step_frame(struct rt_registers *registers, __u32 rule, void *memory)
{
	__u64 base = RT_RULE_KIND(rule) == RT_KIND_FP ? registers->fp : registers->sp;
	__u64 size = RT_RULE_SIZE(rule) * RT_SIZE_UNIT, link;
	__u32 fp_slot = RT_RULE_FP_SLOT(rule), link_slot = RT_RULE_EXTRA_SLOT(rule);
	struct rt_unwound caller = { .pc = registers->extra, .fp = registers->fp };

	link = link_slot & RT_SLOT_FROM_BASE ? 8ULL * (link_slot - RT_SLOT_FROM_BASE)
					     : size - 8ULL * link_slot;
	/* A frame record does not tell its caller's sp, but that caller's own record is at fp. */
	if (registers->chained && RT_RULE_KIND(rule) == RT_KIND_SP) {
		if (fp_slot != 1)
			return RT_STEP_BROKEN;
		base = registers->fp + 8 - link;
	}
	caller.sp = base + size;
	link += base;
	if (caller.sp < registers->sp || caller.sp >= RT_ADDRESS_LIMIT)
		return RT_STEP_BROKEN;
	if (link_slot != RT_SLOT_SAME && !rt_unwind_read(memory, link, &caller.pc))
		return RT_STEP_UNREADABLE;
	if (!rt_step_restore(registers, memory, fp_slot,
			     fp_slot == 1 ? link - 8 : link + 8ULL * (fp_slot - 1), &caller.fp))
		return RT_STEP_UNREADABLE;
	return rt_step_to(registers, &caller, false, false);
}

#else

/* With constant indexes, so that the registers may lie anywhere that a verifier allows. */
RT_STEP_INLINE __u64 rt_step_scratch(const struct rt_registers *registers, __u64 index)
{
	return (registers->scratch[RT_RAX] & -(__u64)(index == RT_RAX)) |
	       (registers->scratch[RT_R9] & -(__u64)(index == RT_R9)) |
	       (registers->scratch[RT_R10] & -(__u64)(index == RT_R10)) |
	       (registers->scratch[RT_R11] & -(__u64)(index == RT_R11));
}

/* False if a word that it needs is unreadable. */
RT_STEP_INLINE bool rt_step_cfa(const struct rt_registers *registers, __u32 rule, void *memory,
				__u64 *cfa)
{
	__u64 size = RT_RULE_SIZE(rule), kind = RT_RULE_KIND(rule);
	__s64 rest = (__s32)rule >> (RT_SIZE_SHIFT + 8);

	if (__builtin_expect(kind <= RT_KIND_FP, 1)) {
		*cfa = (kind == RT_KIND_SP ? registers->sp : registers->fp) + 8 * size;
	} else if (kind == RT_KIND_RBX) {
		*cfa = registers->extra + 8 * size;
	} else if (kind == RT_KIND_SCRATCH) {
		*cfa = rt_step_scratch(registers, size & 255) + 8 * rest;
	} else if (kind == RT_KIND_PLT) {
		*cfa = registers->sp + ((registers->pc & 15) >= size ? 16 : 8);
	} else if (kind == RT_KIND_REALIGNED) {
		return rt_unwind_read(memory, registers->fp - 8 * size, cfa);
	} else {
		if (!rt_unwind_read(memory, registers->sp + 8 * rest, cfa))
			return false;
		*cfa += 8 * (size & 255);
	}
	return true;
}

RT_STEP_INLINE enum rt_step rt_step_frame(struct rt_registers *registers, __u32 rule, void *memory)
{
	struct rt_unwound caller = { .fp = registers->fp, .extra = registers->extra };
	__u32 fp_slot = RT_RULE_FP_SLOT(rule), rbx_slot = RT_RULE_EXTRA_SLOT(rule);
	__u64 top;

	if (!rt_step_cfa(registers, rule, memory, &caller.sp))
		return RT_STEP_UNREADABLE;
	if (caller.sp <= registers->sp || caller.sp >= RT_ADDRESS_LIMIT)
		return RT_STEP_BROKEN;
	top = RT_RULE_KIND(rule) == RT_KIND_REALIGNED ? registers->fp + 8 : caller.sp;
	if (!rt_unwind_read(memory, caller.sp - 8, &caller.pc) ||
	    !rt_step_restore(registers, memory, fp_slot, top - 8ULL * fp_slot, &caller.fp) ||
	    !rt_step_restore(registers, memory, rbx_slot, top - 8ULL * rbx_slot, &caller.extra))
		return RT_STEP_UNREADABLE;
	return rt_step_to(registers, &caller, false, false);
}

#endif

RT_STEP_INLINE enum rt_step rt_step_vfork(struct rt_registers *registers)
{
	struct rt_unwound caller = { registers->scratch[RT_RDI], registers->sp, registers->fp,
				     registers->extra };

	return registers->exact ? rt_step_to(registers, &caller, false, false) : RT_STEP_BROKEN;
}

RT_STEP_INLINE enum rt_step rt_step_go(struct rt_registers *registers, __u32 rule, void *memory)
{
	struct rt_unwound caller = { .sp = registers->fp + 16, .fp = registers->fp };
	__u64 saved = registers->sp + 8ULL * RT_RULE_EXTRA_SLOT(rule), depth, goroutine, top;
	bool cgo = RT_RULE_SIZE(rule) == RT_RULE_SIZE(RT_RULE_GO_CGO(0, 0));

	if (cgo) {
		/* A goroutine begins with the bounds of its stack. */
		if (!rt_unwind_read(memory, saved, &depth) ||
		    !rt_unwind_read(memory, saved + 8, &goroutine) ||
		    !rt_unwind_read(memory, goroutine + 8, &top))
			return RT_STEP_UNREADABLE;
		caller.sp = top - depth + 8ULL * RT_RULE_FP_SLOT(rule) + 8;
	}
	if (!rt_unwind_read(memory, caller.sp - 8, &caller.pc) ||
	    ((!cgo || RT_RULE_FP_SLOT(rule)) &&
	     !rt_unwind_read(memory, caller.sp - 16, &caller.fp)))
		return RT_STEP_UNREADABLE;
	return rt_step_to(registers, &caller, rule == RT_RULE_GO_INJECTED, false);
}

/* @rule is that of rt_unwind_address(). Any 32 bits are safe. */
RT_STEP_INLINE enum rt_step rt_unwind_step(struct rt_registers *registers, __u32 rule, void *memory)
{
	if (!RT_AARCH64 && rule == RT_RULE_CLONE)
		rule = registers->scratch[RT_RAX] ? RT_RULE_ENTRY : RT_RULE_END;
	if (__builtin_expect(RT_RULE_KIND(rule) != RT_KIND_SPECIAL, 1))
		return rt_step_frame(registers, rule, memory);
	if (rule == RT_RULE_NONE)
		return rt_step_chain(registers, memory);
	if (rule == RT_RULE_SIGNAL)
		return rt_step_signal(registers, memory);
	if (!RT_AARCH64 && rule == RT_RULE_VFORK)
		return rt_step_vfork(registers);
	if (!RT_AARCH64 && rule >= RT_RULE_GO_SWITCHED &&
	    RT_RULE_SIZE(rule) <= RT_RULE_SIZE(RT_RULE_GO_CGO(0, 0)))
		return rt_step_go(registers, rule, memory);
	return rule == RT_RULE_END ? RT_STEP_END : RT_STEP_BROKEN;
}

/*
 * After a step that broke: whether to put the marker in place of the last frame. It came from a
 * frame pointer, and neither a row nor a frame of its own bears it out.
 */
RT_STEP_INLINE bool rt_unwind_doubtful(const struct rt_registers *registers, __u32 rule)
{
	return registers->chained && rule == RT_RULE_NONE;
}
