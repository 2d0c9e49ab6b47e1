/* SPDX-License-Identifier: MIT */
/* The critical section of ring/rseq.h, for aarch64. Included by ring/append.h. */
#pragma once

#include "ring/rseq.h"

/* clang-format off */

/*
 * Leaves the control in x10, the new head in x11 and the payload's place in x12. x9 and x13 are
 * free. The branch on the limit orders our stores after the reader's loads, as an acquire would.
 */
#define RING_RSEQ_BEGIN							\
	RING_RSEQ_DESCRIPTOR						\
	"	adrp	x9, 3b\n"					\
	"	add	x9, x9, :lo12:3b\n"				\
	"	str	x9, [%[area], #8]\n"				\
	"1:	ldrh	w9, [%[gate]]\n"				\
	"	cbz	w9, %l[refused]\n"				\
	"	ldr	w10, [%[area], #4]\n"				\
	"	ldr	w11, [%[writer], %[rseq_cpus]]\n"			\
	"	cmp	w10, w11\n"					\
	"	b.hs	%l[refused]\n"					\
	"	ldr	x11, [%[writer], %[ring_size]]\n"		\
	"	ldr	x12, [%[writer], %[data]]\n"			\
	"	madd	x12, x10, x11, x12\n"				\
	"	ldr	x11, [%[writer], %[controls]]\n"		\
	"	add	x10, x11, x10, lsl #7\n"			\
	"	ldp	x11, x13, [x10]\n"				\
	"	add	x12, x12, w11, uxtw\n"				\
	"	add	x11, x11, %[length]\n"				\
	"	cmp	x13, x11\n"					\
	"	b.mi	%l[refused]\n"					\
	"	prfm	pstl1keep, [x12, #512]\n" /* the reader's cache has it */ \
	"	ldrb	wzr, [x12]\n" /* a load's page fault maps 16 pages, a store's one */ \
	"	orr	x9, x9, %[tag]\n"				\
	"	stp	x9, %[stamp], [x12], #16\n"			\
	"	mov	x9, #0\n"					\
	"	cbz	%[prefix_size], 92f\n"				\
	"91:	ldr	q0, [%[prefix], x9]\n"				\
	"	str	q0, [x12, x9]\n"				\
	"	add	x9, x9, #16\n"					\
	"	cmp	x9, %[prefix_size]\n"				\
	"	b.lo	91b\n"						\
	"	add	x12, x12, %[prefix_size]\n"			\
	"	prfm	pstl1keep, [x12, #512]\n" /* such a record may be over a line long */ \
	"92:\n"

#define RING_RSEQ_COMMIT						\
	"	ldr	w9, [%[writer], %[wrap]]\n"			\
	"	orr	x13, x11, #0xffffffff\n"			\
	"	cmp	w11, w9\n"					\
	"	csinc	x11, x11, x13, lo\n"				\
	"	stlr	x11, [x10]\n"					\
	"2:	b	9f\n"						\
	"	.inst	0xd428bc00\n" /* RSEQ_SIG: brk #0x45e0 */	\
	"4:	b	%l[refused]\n"					\
	"9:\n"

#define RING_RSEQ_INPUTS						\
	RING_RSEQ_WRITER, [area] "r"(area), [gate] "r"(gate), [tag] "r"(tag), \
	[stamp] "r"(stamp), [length] "r"(length)

static inline bool ring_rseq_leave(volatile struct rseq *area, bool committed)
{
	__asm__ volatile("str xzr, [%0, #8]" : : "r"(area));
	return committed;
}

static inline __attribute__((always_inline)) bool
ring_rseq_block(const struct ring_target *writer, const uint16_t *gate, uint64_t tag,
		uint64_t stamp, struct iovec prefix, const void *payload, size_t size)
{
	volatile struct rseq *area = ring_rseq_area();
	size_t length = ring_record_length(prefix.iov_len + size);

	__asm__ goto(
		RING_RSEQ_BEGIN
		"	mov	x9, #0\n"
		"5:	ldr	q0, [%[payload], x9]\n"
		"	str	q0, [x12, x9]\n"
		"	add	x9, x9, #16\n"
		"	cmp	x9, %[size]\n"
		"	b.lo	5b\n"
		RING_RSEQ_COMMIT
		:
		: RING_RSEQ_INPUTS, [payload] "r"(payload), [size] "r"(size)
		: "x9", "x10", "x11", "x12", "x13", "v0", "cc", "memory"
		: refused);
	return ring_rseq_leave(area, true);
refused:
	return ring_rseq_leave(area, false);
}

static inline __attribute__((always_inline)) bool
ring_rseq_gather(const struct ring_target *writer, const uint16_t *gate, uint64_t tag,
		 uint64_t stamp, struct iovec prefix, const struct iovec *pieces, size_t count)
{
	volatile struct rseq *area = ring_rseq_area();
	const struct iovec *end = pieces + count;
	size_t length = ring_record_length(ring_tag_size(tag));

	/* x13 walks the pieces; x14 and x15 are the source and what is left of it. */
	__asm__ goto(
		RING_RSEQ_BEGIN
		"	ldr	x9, [%[writer], %[max_length]]\n"
		"	cmp	%[length], x9\n"
		"	b.hi	%l[refused]\n"
		"	mov	x13, %[pieces]\n"
		"	b	8f\n"
		"5:	ldp	x14, x15, [x13], #16\n"
		"	b	61f\n"
		"6:	ldr	q0, [x14], #16\n"
		"	str	q0, [x12], #16\n"
		"61:	subs	x15, x15, #16\n"
		"	b.hs	6b\n"
		/* The low four bits of x15 are still those of the size. */
		"	tbz	x15, #3, 71f\n"
		"	ldr	x9, [x14], #8\n"
		"	str	x9, [x12], #8\n"
		"71:	tbz	x15, #2, 72f\n"
		"	ldr	w9, [x14], #4\n"
		"	str	w9, [x12], #4\n"
		"72:	tbz	x15, #1, 73f\n"
		"	ldrh	w9, [x14], #2\n"
		"	strh	w9, [x12], #2\n"
		"73:	tbz	x15, #0, 8f\n"
		"	ldrb	w9, [x14]\n"
		"	strb	w9, [x12], #1\n"
		"8:	cmp	x13, %[end]\n"
		"	b.ne	5b\n"
		RING_RSEQ_COMMIT
		:
		: RING_RSEQ_INPUTS, [pieces] "r"(pieces), [end] "r"(end)
		: "x9", "x10", "x11", "x12", "x13", "x14", "x15", "v0", "cc", "memory"
		: refused);
	return ring_rseq_leave(area, true);
refused:
	return ring_rseq_leave(area, false);
}

/* clang-format on */
