// SPDX-License-Identifier: MIT
/* Stopping a span: its stop event, and the thread's return to what it did before. */
#include <errno.h>
#include <string.h>

#include "user/library/spans/span.h"

INLINE uint64_t since(uint64_t start, uint64_t now)
{
	return now > start ? now - start : 0;
}

static void write_stop(struct ringtrace_span *span, const void *leaf)
{
	uint64_t now = rt_emit_stamp(), end = now, in_ns = span->start_ & RING_STAMP_NS, duration;
	bool named = span->state_ & NAMED, failed = span->state_ & FAILED;
	char *reason = failed ? reason_of(span) : NULL;
	struct iovec pieces[] = { { reason, failed ? strlen(reason) + 1 : 0 },
				  { &duration, sizeof(duration) },
				  { span->name_, named ? strlen(span->name_) + 1 : 0 } };

	/* Writers may have changed clocks since the start. */
	if ((now & RING_STAMP_NS) != in_ns)
		end = in_ns ? rt_now() | RING_STAMP_NS : ring_counter();
	duration = since(span->start_, end) | in_ns;
	rt_span_write(span, span->context.event_, RT_TID_STOP | (failed ? RT_TID_FAILED : 0), now,
		      pieces + !failed, failed + 1 + named, leaf);
}

/* A stop says that the thread is back in the parent. Whether that is so for all of @slots. */
INLINE bool returns_to_parent(const struct ringtrace_span *span, uint32_t slots)
{
	return !(span->state_ & DISPLACED) &&
	       (rt_is_zero(&span->outer_.activity) || !(slots & ~slots_of(span->outer_.event_)));
}

static __attribute__((noinline)) int stop_any(struct ringtrace_span *span, const void *leaf)
{
	uint32_t slots;
	bool told;
	int err;

	if (!is_running(span))
		return -EINVAL;
	if (!rt_self.tag)
		rt_thread_identify();
	rt_span_fill_in(span);
	slots = span->state_ & ASIDE ? 0 : slots_of(span->context.event_);
	if (slots)
		write_stop(span, leaf);
	err = span->state_ & ENTERED ? rt_span_step_out(span) : 0;
	told = span->state_ & ASIDE
		       ? is_innermost(span)
		       : !err && span->state_ & ENTERED && returns_to_parent(span, slots);
	span->state_ = 0;
	if (!told)
		rt_span_tell_move(span->context.event_);
	return err;
}

INLINE bool stops_the_short_way(const struct ringtrace_span *span)
{
	return span && (span->state_ & ~REMOTE) == (RUNNING | ENTERED) && is_innermost(span) &&
	       !(span->start_ & RING_STAMP_NS) && rt_self.tag &&
	       rt_emit_is_short(span->context.event_) && returns_to_parent(span, 1);
}

static __attribute__((noinline)) int stop_short(struct ringtrace_span *span, const void *leaf)
{
	struct {
		struct rt_span_labels labels;
		rt_id duration;
	} block;
	uint64_t now;

	if (unlikely(!stops_the_short_way(span)))
		return stop_any(span, leaf);
	block.labels = labels_of(span);
	now = ring_counter();
	block.duration = (rt_id){ since(span->start_, now) };
	if (unlikely(!rt_emit_block(span->context.event_, RT_TID_STOP | (span->state_ & REMOTE),
				    now, &block, sizeof(block.labels) + sizeof(uint64_t))))
		return stop_any(span, leaf);
	span->state_ = 0;
	go_back(span);
	return 0;
}

INLINE int end_root(struct ringtrace_span *span)
{
	span->state_ = 0;
	rt_self.depth = 0;
	copy_context(&rt_self.context, &nowhere);
	rt_thread_retag(&nowhere);
	return 0;
}

static __attribute__((noinline)) int stop_root(struct ringtrace_span *span, const void *leaf)
{
	uint64_t now = ring_counter();
	rt_id block[] = { RT_ID(span->context.trace_id), { since(span->start_, now) } };

	if (unlikely(!rt_emit_block(span->context.event_, RT_TID_STOP | RT_TID_ROOT, now, block,
				    sizeof(*block) + sizeof(uint64_t))))
		return stop_any(span, leaf);
	return end_root(span);
}

int ringtrace_span_stop(struct ringtrace_span *span)
{
	const void *leaf = __builtin_return_address(0);

	if (!span || span->state_ != (RUNNING | ENTERED | ROOT))
		return stop_short(span, leaf);
	if (unlikely(!is_innermost(span)) || unlikely(!rt_self.tag))
		return stop_any(span, leaf);
	if (rt_emit_is_short(span->context.event_) && !(span->start_ & RING_STAMP_NS))
		return stop_root(span, leaf);
	return slots_of(span->context.event_) ? stop_any(span, leaf) : end_root(span);
}
