/* SPDX-License-Identifier: MIT */
/*
 * The 32 bits that lead from a frame to its caller. The CFA is the caller's stack pointer.
 *
 *            31                     11 10      7 6       3 2    0
 *   x86-64  | size, in 8 bytes        | rbx slot | fp slot | kind |
 *            31              14 13             7
 *   aarch64 | size, in 16 bytes | link slot      | fp slot | kind |
 *
 * x86-64: the return address is just below the CFA, and slot N is N words below the CFA.
 * aarch64: link slot N is N words below the CFA, or with RT_SLOT_FROM_BASE N words above the base
 * register. Fp slot 1 is the word below the link slot, 2 the word above it, 3 the next, and so on.
 */
#pragma once

#include "bpf/frames.h"

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define RT_AARCH64 1
#define RT_SIZE_SHIFT 14
#define RT_SIZE_UNIT 16
#else
#define RT_AARCH64 0
#define RT_SIZE_SHIFT 11
#define RT_SIZE_UNIT 8
#endif

enum rt_rule_kind {
	RT_KIND_SPECIAL, /* RT_RULE_NONE, or one of the rules below */
	RT_KIND_SP,	 /* CFA = sp + size */
	RT_KIND_FP,	 /* CFA = fp + size */
	/* The others are x86-64's. Some split the size into a low byte and the rest. */
	RT_KIND_RBX,	   /* CFA = rbx + size */
	RT_KIND_SCRATCH,   /* CFA = scratch[low] + rest */
	RT_KIND_INDIRECT,  /* CFA = *(sp + rest) + low; the rest is signed */
	RT_KIND_REALIGNED, /* CFA = *(fp - size); slot 1 is the word that fp points at */
	RT_KIND_PLT,	   /* CFA = sp + 8, and 8 more from byte @size of each 16 on */
};

#define RT_RULE(kind, fp_slot, extra_slot, size) \
	((kind) | (fp_slot) << 3 | (extra_slot) << 7 | (__u32)(size) << RT_SIZE_SHIFT)
#define RT_RULE_KIND(rule) ((rule)&7)
#define RT_RULE_FP_SLOT(rule) ((rule) >> 3 & 15)
#define RT_RULE_EXTRA_SLOT(rule) (((rule) & ((1U << RT_SIZE_SHIFT) - 1)) >> 7)
#define RT_RULE_SIZE(rule) ((__u64)((rule) >> RT_SIZE_SHIFT))
#define RT_MAX_RULE_SIZE (~0U >> RT_SIZE_SHIFT)

#define RT_SLOT_SAME 0	     /* the register still holds the caller's value */
#define RT_SLOT_LOST 15	     /* not of the link register */
#define RT_SLOT_FROM_BASE 64 /* only of the link register */

#define RT_RULE_END RT_RULE(RT_KIND_SPECIAL, 0, 0, 1)	      /* a thread's entry point */
#define RT_RULE_UNSUPPORTED RT_RULE(RT_KIND_SPECIAL, 0, 0, 2) /* no rule says what the CFI does */
#define RT_RULE_SIGNAL RT_RULE(RT_KIND_SPECIAL, 0, 0, 3)      /* sp is at the kernel's frame */
#define RT_RULE_VFORK RT_RULE(RT_KIND_SPECIAL, 0, 0, 4)	      /* the return address is in rdi */
#define RT_RULE_CLONE RT_RULE(RT_KIND_SPECIAL, 0, 0, 5)	      /* a new thread's start if rax is 0 */
/* Go's, on x86-64. These two have a frame record at fp, which may be on another stack than sp. */
#define RT_RULE_GO_SWITCHED RT_RULE(RT_KIND_SPECIAL, 0, 0, 6)
#define RT_RULE_GO_INJECTED RT_RULE(RT_KIND_SPECIAL, 0, 0, 7) /* the caller was interrupted */
/* Word @at from sp is the depth of a frame of @words in the stack of the goroutine that follows. */
#define RT_RULE_GO_CGO(at, words) RT_RULE(RT_KIND_SPECIAL, words, at, 8)
/* At a function's first instruction. */
#define RT_RULE_ENTRY RT_RULE(RT_KIND_SP, RT_SLOT_SAME, RT_SLOT_SAME, !RT_AARCH64)

/* Where the kernel saved the interrupted registers, in words from the return stub's sp. */
#define RT_SIGNAL_FP (RT_AARCH64 ? 39 + 29 : 5 + 10)
#define RT_SIGNAL_EXTRA (RT_SIGNAL_FP + 1)
#define RT_SIGNAL_SP (RT_AARCH64 ? 39 + 31 : 5 + 15)
#define RT_SIGNAL_PC (RT_SIGNAL_SP + 1)
