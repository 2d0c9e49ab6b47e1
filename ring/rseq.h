/* SPDX-License-Identifier: MIT */
/*
 * What both architectures' critical sections do, and the parts that they share.
 *
 *	area->rseq_cs = &descriptor;
 * 1:	schema = *gate;
 *	cpu = area->cpu_id;
 *	if (!schema || cpu >= writer->rseq_cpus)
 *		goto refused;
 *	control = &writer->controls[cpu];
 *	end = control->head + length;
 *	if (ring_before(control->limit, end))
 *		goto refused;
 *	record = writer->data + cpu * writer->ring_size + (uint32_t)control->head;
 *	*record = { tag | schema, stamp, prefix, payload };
 *	if ((uint32_t)end >= writer->wrap)
 *		end = (end | (RING_LAP - 1)) + 1;
 *	control->head = end;	// the commit, released to ring_read_begin()
 * 2:
 *
 * The kernel sends a thread that is preempted, moved or signalled between 1 and 2 to label 4,
 * which refuses as well. Either way rseq_cs is cleared, so that our code can be unloaded.
 *
 * Both take a whole tag but for its schema. ring_rseq_block() copies one payload after the prefix,
 * of no more than a quarter of RING_MIN_SIZE, and may refuse what ring_rseq_gather() takes, which
 * copies any pieces. A prefix has 64 bytes at most. It and a block must be readable up to the next
 * multiple of 16 bytes, and an empty block for 16.
 */
#pragma once

#include <sys/rseq.h>

#define RING_RSEQ_DESCRIPTOR               \
	".pushsection __rseq_cs, \"aw\"\n" \
	".balign 32\n"                     \
	"3: .long 0, 0\n"                  \
	".quad 1f, 2f - 1f, 4f\n"          \
	".popsection\n"

#define RING_RSEQ_FIELD(field) [field] "i"(offsetof(struct ring_target, field))
#define RING_RSEQ_WRITER                                                                       \
	[writer] "r"(writer), RING_RSEQ_FIELD(controls), RING_RSEQ_FIELD(data),                \
		RING_RSEQ_FIELD(ring_size), RING_RSEQ_FIELD(rseq_cpus), RING_RSEQ_FIELD(wrap), \
		RING_RSEQ_FIELD(max_length), [prefix] "r"(prefix.iov_base),                    \
		[prefix_size] "r"(prefix.iov_len)

_Static_assert(sizeof(struct ring_control) == 1 << 7 && offsetof(struct ring_control, head) == 0 &&
		       offsetof(struct ring_control, limit) == 8,
	       "the critical sections spell these out");

static inline volatile struct rseq *ring_rseq_area(void)
{
	return (struct rseq *)((char *)__builtin_thread_pointer() + ring_rseq_offset);
}
