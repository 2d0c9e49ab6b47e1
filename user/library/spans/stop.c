// SPDX-License-Identifier: MIT
/* Stopping a span: its stop event, and the thread's return to what it did before. */
#include <errno.h>
#include <string.h>

#include "user/library/spans/span.h"

INLINE uint64_t since(uint64_t start, uint64_t now)
{
	return now > start ? now - start : 0;
}

INLINE uint32_t stop_flags(uint32_t state)
{
	return RT_TID_STOP | (state & (ROOT | REMOTE));
}

static __attribute__((noinline)) int write_pieces(struct ringtrace_span *span, uint32_t state,
						  uint32_t sessions, const void *leaf)
{
	uint64_t now = rt_emit_stamp(), end = now, in_ns = span->start_ & RING_STAMP_NS, duration;
	bool named = state & NAMED, failed = state & FAILED;
	char *reason = failed ? reason_of(span, state) : NULL;
	struct iovec pieces[] = { { reason, failed ? strlen(reason) + 1 : 0 },
				  { &duration, sizeof(duration) },
				  { span->name_, named ? span->name_size_ : 0 } };
	struct rt_span_labels labels;
	struct rt_emission it = span_event(span, stop_flags(state) | (failed ? RT_TID_FAILED : 0),
					   span->context.event_, sessions, &labels);

	if (span->start_ == UNTIMED) {
		rt_span_tell_move(span->context.event_);
		return 0;
	}
	/* Writers may have changed clocks since the start. */
	if ((now & RING_STAMP_NS) != in_ns)
		end = in_ns ? rt_now() | RING_STAMP_NS : ring_counter();
	duration = since(span->start_, end) | in_ns;
	it.stamp = now;
	it.pieces = pieces + !failed;
	it.count = failed + 1 + named;
	rt_emit(&it, leaf);
	return 0;
}

static __attribute__((noinline)) int write_stop(struct ringtrace_span *span, uint32_t state,
						uint32_t sessions, const void *leaf)
{
	struct rt_span_labels labels;
	struct rt_emission it =
		span_event(span, stop_flags(state), span->context.event_, sessions, &labels);
	rt_id duration;

	if (unlikely(state & (NAMED | FAILED)) || unlikely(span->start_ & RING_STAMP_NS) ||
	    !rt_emit_needs_no_call(sessions))
		return write_pieces(span, state, sessions, leaf);
	it.stamp = ring_counter();
	duration = (rt_id){ since(span->start_, it.stamp) };
	it.pieces = &(struct iovec){ &duration, sizeof(uint64_t) };
	return unlikely(!rt_emit_fast(&it, true)) ? write_pieces(span, state, it.sessions, leaf)
						  : 0;
}

static __attribute__((noinline)) int stop_and_tell(struct ringtrace_span *span, uint32_t state,
						   uint32_t sessions, const void *leaf, int err)
{
	if (sessions)
		write_stop(span, state, sessions, leaf);
	rt_span_tell_move(span->context.event_);
	return err;
}

/* A stop says that the thread is back in the parent. Whether that is so for all of @sessions. */
INLINE bool returns_to_parent(const struct ringtrace_span *span, uint32_t state, uint32_t sessions)
{
	return (state & (ENTERED | DISPLACED)) == ENTERED &&
	       (state & TOP || rt_is_zero(&span->outer_.activity) ||
		!(sessions & RT_SLOTS & ~slots_of(span->outer_.event_)));
}

INLINE int stop(struct ringtrace_span *span, uint32_t state, const void *leaf)
{
	uint32_t sessions = state & ASIDE ? 0 : rt_sessions_of(span->context.event_);
	int err = state & ENTERED ? step_out(span, state) : 0;

	span->state_ = 0;
	if (unlikely(err) || unlikely(state & ASIDE ? !is_innermost(span)
						    : !returns_to_parent(span, state, sessions)))
		return stop_and_tell(span, state, sessions, leaf, err);
	return unlikely(sessions) ? write_stop(span, state, sessions, leaf) : 0;
}

static __attribute__((noinline)) int stop_any(struct ringtrace_span *span, const void *leaf)
{
	return is_running(span) ? stop(span, span->state_, leaf) : -EINVAL;
}

/* The usual states are constants, for which most tests fall away. */
int ringtrace_span_stop(struct ringtrace_span *span)
{
	const void *leaf = __builtin_return_address(0);
	uint32_t state = unlikely(!span) ? 0 : span->state_;

	if (!unlikely(state != (RUNNING | ENTERED | TOP | ROOT)))
		return stop(span, RUNNING | ENTERED | TOP | ROOT, leaf);
	if (!unlikely(state != (RUNNING | ENTERED | ASIDE)))
		return stop(span, RUNNING | ENTERED | ASIDE, leaf);
	if (state == (RUNNING | ENTERED))
		return stop(span, RUNNING | ENTERED, leaf);
	return stop_any(span, leaf);
}
