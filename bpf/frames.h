/* SPDX-License-Identifier: MIT */
/* What every unwinder starts from and ends with, in the kernel, the flusher and the program. */
#pragma once

#include "user/base/frame.h"

#define RT_USER_FRAMES 512 /* and then a marker */
#define RT_MAX_STACK_COPY (32 << 10)

/* x86-64: where vfork, stack probes and OpenSSL's assembly keep the way to their caller. */
enum rt_scratch {
	RT_RAX,
	RT_RDI,
	RT_R9,
	RT_R10,
	RT_R11,
	RT_SCRATCH_COUNT
};

/* A register that is not known is 0. */
struct rt_registers {
	__u64 pc, sp, fp;
	__u64 extra;   /* x86-64: rbx; aarch64: the link register */
	__u32 exact;   /* @pc was interrupted, and is not a return address */
	__u32 chained; /* the last step followed the frame pointer; 0 at the start */
	__u64 scratch[RT_SCRATCH_COUNT];
};

/* From @offset in a module's file up to the next row's, @rule leads to the caller. */
struct rt_unwind_row {
	__u32 offset;
	__u32 rule;
};

#define RT_RULE_NONE 0 /* no row covers the address: follow the frame pointer */
