/* SPDX-License-Identifier: MIT */
/* The critical section of ring/rseq.h, for x86-64. Included by ring/append.h. */
#pragma once

#include "ring/rseq.h"

/* clang-format off */

/* Leaves the control in rcx, the new head in r11 and the payload's place, less 16, in r10. rax is free. */
#define RING_RSEQ_BEGIN								\
	RING_RSEQ_DESCRIPTOR							\
	"	mov	%[area], %%r10\n"					\
	"	lea	3b(%%rip), %%rax\n"					\
	"	mov	%%rax, %%fs:8(%%r10)\n"					\
	"1:	movzwl	%[gate], %%eax\n"					\
	"	test	%%eax, %%eax\n"						\
	"	jz	%l[refused]\n"						\
	"	mov	%%fs:4(%%r10), %%r10d\n"				\
	"	cmp	%c[rseq_cpus](%[writer]), %%r10d\n"			\
	"	jae	%l[refused]\n"						\
	"	imul	$128, %%r10, %%rcx\n"					\
	"	add	%c[controls](%[writer]), %%rcx\n"			\
	"	imul	%c[ring_size](%[writer]), %%r10\n"			\
	"	add	%c[data](%[writer]), %%r10\n"				\
	"	mov	(%%rcx), %%r11d\n"					\
	"	add	%%r11, %%r10\n"						\
	"	mov	%[length], %%r11\n"					\
	"	add	(%%rcx), %%r11\n"					\
	"	cmp	%%r11, 8(%%rcx)\n"					\
	"	js	%l[refused]\n"						\
	"	prefetchw 512(%%r10)\n" /* the reader's cache has it */		\
	"	cmpb	$0, (%%r10)\n" /* a load's page fault maps 16 pages, a store's one */ \
	"	or	%[tag], %%rax\n"					\
	"	mov	%%rax, (%%r10)\n"					\
	"	mov	%[stamp], %%rax\n"					\
	"	mov	%%rax, 8(%%r10)\n"					\
	"	test	%[prefix_size], %[prefix_size]\n"			\
	"	jz	91f\n"							\
	".irp at, 0, 16, 32, 48\n"						\
	"	movups	\\at(%[prefix]), %%xmm0\n"				\
	"	movups	%%xmm0, 16 + \\at(%%r10)\n"				\
	"	cmp	$16 + \\at, %[prefix_size]\n"				\
	"	jbe	9f\n"							\
	".endr\n"								\
	"9:	add	%[prefix_size], %%r10\n"				\
	"	prefetchw 512(%%r10)\n" /* such a record may be over a line long */ \
	"91:\n"

/* Stores are seen in order here, so a plain one releases. */
#define RING_RSEQ_COMMIT							\
	"	mov	%%r11, (%%rcx)\n"					\
	"2:\n"									\
	".pushsection __rseq_failure, \"ax\"\n"					\
	"	.byte	0x0f, 0xb9, 0x3d\n" /* ud1, with RSEQ_SIG as its operand */	\
	"	.long	0x53053053\n"						\
	"4:	jmp	%l[refused]\n"						\
	".popsection\n"

#define RING_RSEQ_INPUTS							\
	RING_RSEQ_WRITER, [area] "m"(ring_rseq_offset), [gate] "m"(*gate),	\
	[tag] "rm"(tag), [stamp] "rm"(stamp), [length] "rm"(length)

static inline bool ring_rseq_leave(bool committed)
{
	__asm__ volatile("movq $0, %%fs:8(%0)" : : "r"(ring_rseq_offset));
	return committed;
}

/* Refuses the last record of a lap, which spares all others a taken branch. */
static inline __attribute__((always_inline)) bool
ring_rseq_block(const struct ring_target *writer, const uint16_t *gate, uint64_t tag,
		uint64_t stamp, struct iovec prefix, const void *payload, size_t size)
{
	size_t length = ring_record_length(prefix.iov_len + size);

	__asm__ goto(
		RING_RSEQ_BEGIN
		"	cmp	%c[wrap](%[writer]), %%r11d\n"
		"	jae	%l[refused]\n"
		"	xor	%%eax, %%eax\n"
		"5:	movups	(%[payload], %%rax), %%xmm0\n"
		"	movups	%%xmm0, 16(%%r10, %%rax)\n"
		"	add	$16, %%rax\n"
		"	cmp	%[size], %%rax\n"
		"	jb	5b\n"
		RING_RSEQ_COMMIT
		:
		: RING_RSEQ_INPUTS, [payload] "r"(payload), [size] "rm"(size)
		: "rax", "rcx", "r10", "r11", "xmm0", "cc", "memory"
		: refused);
	return ring_rseq_leave(true);
refused:
	return ring_rseq_leave(false);
}

static inline __attribute__((always_inline)) bool
ring_rseq_gather(const struct ring_target *writer, const uint16_t *gate, uint64_t tag,
		 uint64_t stamp, struct iovec prefix, const struct iovec *pieces, size_t count)
{
	const struct iovec *end = pieces + count;
	size_t length = ring_record_length(ring_tag_size(tag));

	/* rdx walks the pieces; rsi and rdi are the source and its size. */
	__asm__ goto(
		RING_RSEQ_BEGIN
		"	mov	%[length], %%rax\n"
		"	cmp	%c[max_length](%[writer]), %%rax\n"
		"	ja	%l[refused]\n"
		"	add	$16, %%r10\n"
		"	mov	%[pieces], %%rdx\n"
		"	jmp	8f\n"
		/* 16 bytes or more: in steps, then the last 16. */
		"5:	xor	%%eax, %%eax\n"
		"	sub	$16, %%rdi\n"
		"51:	movups	(%%rsi, %%rax), %%xmm0\n"
		"	movups	%%xmm0, (%%r10, %%rax)\n"
		"	add	$16, %%rax\n"
		"	cmp	%%rdi, %%rax\n"
		"	jb	51b\n"
		"	movups	(%%rsi, %%rdi), %%xmm0\n"
		"	movups	%%xmm0, (%%r10, %%rdi)\n"
		"	jmp	7f\n"
		/* 8 to 15 bytes: the first 8 and the last 8. */
		"6:	mov	(%%rsi), %%rax\n"
		"	mov	%%rax, (%%r10)\n"
		"	mov	-8(%%rsi, %%rdi), %%rax\n"
		"	mov	%%rax, -8(%%r10, %%rdi)\n"
		"	jmp	7f\n"
		/* 4 to 7 bytes likewise. */
		"64:	mov	(%%rsi), %%eax\n"
		"	mov	%%eax, (%%r10)\n"
		"	mov	-4(%%rsi, %%rdi), %%eax\n"
		"	mov	%%eax, -4(%%r10, %%rdi)\n"
		"	jmp	7f\n"
		/* The next piece. Under 4 bytes go one by one. */
		"61:	mov	(%%rdx), %%rsi\n"
		"	mov	8(%%rdx), %%rdi\n"
		"	cmp	$16, %%rdi\n"
		"	jae	5b\n"
		"	cmp	$8, %%rdi\n"
		"	jae	6b\n"
		"	cmp	$4, %%rdi\n"
		"	jae	64b\n"
		"	jmp	63f\n"
		"62:	movzbl	(%%rsi, %%rdi), %%eax\n"
		"	mov	%%al, (%%r10, %%rdi)\n"
		"63:	dec	%%rdi\n"
		"	jns	62b\n"
		"7:	add	8(%%rdx), %%r10\n"
		"	add	$16, %%rdx\n"
		"8:	cmp	%[end], %%rdx\n"
		"	jne	61b\n"
		"	mov	%%r11, %%rax\n"
		"	shr	$32, %%rax\n"
		"	inc	%%rax\n"
		"	shl	$32, %%rax\n"
		"	cmp	%c[wrap](%[writer]), %%r11d\n"
		"	cmovae	%%rax, %%r11\n"
		RING_RSEQ_COMMIT
		:
		: RING_RSEQ_INPUTS, [pieces] "m"(pieces), [end] "m"(end)
		: "rax", "rcx", "rdx", "rsi", "rdi", "r10", "r11", "xmm0", "cc", "memory"
		: refused);
	return ring_rseq_leave(true);
refused:
	return ring_rseq_leave(false);
}

/* clang-format on */
