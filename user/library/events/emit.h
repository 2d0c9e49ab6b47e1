/* SPDX-License-Identifier: MIT */
/*
 * Writes an event into the rings of each session that takes it. It neither locks nor allocates, so
 * it is safe in a signal handler. Events and spans have one fast path, rt_emit_fast(). What that
 * leaves goes to ring_append(): stacks, a full ring, and hosts without rseq.
 */
#pragma once

#include "ring/clock.h"
#include "user/library/events/registry.h"
#include "user/library/events/thread.h"

#define RT_SLOTS ((1u << RT_STACKS_SHIFT) - 1)
#define INLINE static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#pragma GCC visibility push(hidden)
extern bool rt_use_counter; /* else CLOCK_MONOTONIC */
/* An event that has any of these in its @sessions is written slowly: all, without rseq. */
extern uint32_t rt_slow_sessions;
#pragma GCC visibility pop

/* Writes an event into one session only, unless *@schema is 0, as in ring_append(). */
void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size);
/* As ringtrace_write_pieces_(), for a caller of ours. @leaf is its return address. */
void rt_emit_pieces(struct ringtrace_event *event, const struct iovec *pieces, size_t count,
		    const void *leaf);

static inline uint64_t rt_emit_stamp(void)
{
	return rt_atomic_load(&rt_use_counter, RELAXED) ? ring_counter() : rt_now() | RING_STAMP_NS;
}

INLINE uint32_t rt_sessions_of(const struct ringtrace_event *event)
{
	return rt_atomic_load(&event->sessions, ACQUIRE);
}

/* An event on its way to the rings. */
struct rt_emission {
	struct ringtrace_event *event;
	uint32_t sessions; /* that have yet to get it */
	uint32_t flags;	   /* of records/labels.h, which describe @labels */
	uint64_t stamp;
	struct iovec labels;
	const struct iovec *pieces;
	size_t count;
};

INLINE bool rt_emit_may_be_fast(uint32_t sessions)
{
	return !unlikely(sessions & rt_atomic_load(&rt_slow_sessions, RELAXED)) &&
	       !unlikely(!rt_self.tag);
}

/* For a caller that would make no call at all, not even for its stamp. */
INLINE bool rt_emit_needs_no_call(uint32_t sessions)
{
	return rt_emit_may_be_fast(sessions) &&
	       !unlikely(!rt_atomic_load(&rt_use_counter, RELAXED));
}

/*
 * False if some sessions are left. @block is a constant, which says that there is one piece, as
 * ringtrace_write_block_() takes it.
 */
INLINE bool rt_emit_fast(struct rt_emission *it, bool block)
{
	size_t size = block ? it->pieces->iov_len : 0;

	for (size_t i = 0; !block && i < it->count; i++)
		size += it->pieces[i].iov_len;
	while (it->sessions && (block || size <= RINGTRACE_MAX_PAYLOAD)) {
		uint64_t tag = rt_self.tag | ring_tag(it->flags, it->labels.iov_len + size);
		size_t slot = (unsigned)__builtin_ctz(it->sessions);
		const uint16_t *gate = &it->event->schemas[slot];

		if (unlikely(block ? !ring_rseq_block(&rt_writers[slot].target, gate, tag,
						      it->stamp, it->labels, it->pieces->iov_base,
						      size)
				   : !ring_rseq_gather(&rt_writers[slot].target, gate, tag,
						       it->stamp, it->labels, it->pieces,
						       it->count)))
			break;
		if (!unlikely(it->sessions &= it->sessions - 1))
			return true;
	}
	return false;
}

/* Writes it to the sessions that are left, by any path. @leaf is the program's return address. */
void rt_emit(struct rt_emission *it, const void *leaf);
