/* SPDX-License-Identifier: MIT */
/*
 * Writes an event into the rings of each session that takes it. It neither locks nor allocates, so
 * it is safe in a signal handler. The short way is for an event that only the first slot takes,
 * with rseq and the counter; all else goes the general way.
 */
#pragma once

#include "ring/clock.h"
#include "user/library/events/registry.h"
#include "user/library/events/thread.h"

#define RT_SLOTS ((1u << RT_STACKS_SHIFT) - 1)

#pragma GCC visibility push(hidden)
extern bool rt_use_counter;
/* The sessions of an event that takes the short way, so that one comparison checks it all. */
extern uint32_t rt_short_way;
#pragma GCC visibility pop

/* Says which fast paths writers may take. @rseq needs a writer that was opened with it. */
void rt_emit_use(bool rseq, bool counter);
/* Writers go over to CLOCK_MONOTONIC. Returns whether they were using the counter. */
bool rt_emit_drop_counter(void);

/* Writes an event into one session only, unless *@schema is 0, as in ring_append(). */
void rt_emit_to(unsigned slot, const uint16_t *schema, const void *payload, size_t size);
/* As ringtrace_write_pieces_(), for a caller of ours. @leaf is its return address. */
void rt_emit_pieces(struct ringtrace_event *event, const struct iovec *pieces, size_t count,
		    const void *leaf);
/* Lets the reader of @slot's rings find the threads' activities, and wakes it to do so @now. */
void rt_emit_show_activities(unsigned slot, bool now);

static inline uint64_t rt_emit_stamp(void)
{
	return rt_atomic_load(&rt_use_counter, RELAXED) ? ring_counter() : rt_now() | RING_STAMP_NS;
}

/*
 * Writes @labels, which @flags of records/labels.h describe, and then the pieces. A @stamp of 0 is
 * now. @leaf is the return address into the program.
 */
void rt_emit_labelled(struct ringtrace_event *event, uint32_t flags, uint64_t stamp,
		      struct iovec labels, const struct iovec *pieces, size_t count,
		      const void *leaf);
/* Writes an RT_TID_SWITCH to @slots, which are among @event's. */
void rt_emit_switch(struct ringtrace_event *event, uint32_t slots, rt_id activity);

static inline bool rt_emit_is_short(const struct ringtrace_event *event)
{
	return rt_atomic_load(&event->sessions, ACQUIRE) == rt_atomic_load(&rt_short_way, RELAXED);
}

/* The short way, in a thread that is identified. As ring_rseq_block(), it may refuse. */
static inline __attribute__((always_inline)) bool rt_emit_block(struct ringtrace_event *event,
								uint32_t flags, uint64_t stamp,
								const void *block, size_t size)
{
	return ring_rseq_block(&rt_writers[0], &event->schemas[0], rt_self.tag | ring_tag(flags, 0),
			       stamp, block, size);
}
