// SPDX-License-Identifier: MIT
/* Starting a span: its ids, and its start event. */
#include "user/library/spans/span.h"

#define SAMPLED 0x1

/* Makes the span a child of @given or of the thread's context, and enters it. */
INLINE void begin(struct ringtrace_span *span, const struct ringtrace_context *given,
		  struct ringtrace_event *stop)
{
	const struct ringtrace_context *parent = given ?: &rt_self.context;
	struct rt_span_labels labels = rt_root_labels(rt_thread_random());
	uint32_t state = RUNNING;
	struct ringtrace_context context;
	uint64_t flags = SAMPLED;

	labels.parent = RT_ID(parent->activity);
	if (given && rt_id_is_set(labels.parent ^ RT_ID(rt_self.context.activity)))
		state |= DISPLACED;
	if (parent->span_id) {
		labels.trace_id = RT_ID(parent->trace_id);
		flags = parent->trace_flags;
		if (parent->event_) {
			labels.activity[0] = labels.parent[0];
		} else {
			labels.parent = (rt_id){ 0, parent->span_id };
			state |= REMOTE;
		}
	} else if (rt_is_zero(&parent->activity)) {
		state |= ROOT;
	}
	RT_ID(context.activity) = labels.activity;
	RT_ID(context.trace_id) = labels.trace_id;
	RT_ID(context.span_id) = (rt_id){ labels.activity[1], flags };
	context.event_ = stop;
	copy_context(&span->context, &context);
	RT_ID(span->parent_) = labels.parent;
	enter(span, &context, state);
}

INLINE void stand_aside(struct ringtrace_span *span, const struct ringtrace_context *parent)
{
	copy_context(&span->context, parent);
	enter(span, &span->context, RUNNING | ASIDE);
	if (unlikely(span->context.span_id != outer_of(span)->span_id))
		rt_span_tell_move(outer_of(span)->event_);
}

INLINE uint32_t start_flags(const struct ringtrace_span *span)
{
	return RT_TID_START | (span->state_ & (ROOT | REMOTE));
}

static __attribute__((noinline)) void write_pieces(struct ringtrace_span *span,
						   struct ringtrace_event *start, uint32_t sessions,
						   const struct iovec *pieces, size_t count,
						   const void *leaf)
{
	struct rt_span_labels labels;
	struct rt_emission it = span_event(span, start_flags(span), start, sessions, &labels);

	it.stamp = span->start_ = rt_emit_stamp();
	it.pieces = pieces;
	it.count = count;
	if (sessions)
		rt_emit(&it, leaf);
}

static __attribute__((noinline)) void write_block(struct ringtrace_span *span,
						  struct ringtrace_event *start, uint32_t sessions,
						  const struct iovec *piece, const void *leaf)
{
	struct rt_span_labels labels;
	struct rt_emission it = span_event(span, start_flags(span), start, sessions, &labels);

	it.stamp = span->start_ = ring_counter();
	it.pieces = piece;
	if (unlikely(!rt_emit_fast(&it, true)))
		write_pieces(span, start, it.sessions, piece, 1, leaf);
}

/* In a thread that is seeded. */
INLINE void start_span(struct ringtrace_span *span, const struct ringtrace_context *parent,
		       struct ringtrace_event *start, struct ringtrace_event *stop,
		       const struct iovec *pieces, size_t count, const void *leaf)
{
	uint32_t sessions;

	if (!pieces && (parent ?: &rt_self.context)->event_) {
		stand_aside(span, parent ?: &rt_self.context);
		return;
	}
	begin(span, parent, stop);
	sessions = pieces ? rt_sessions_of(start) : 0;
	if (pieces && !count && rt_emit_needs_no_call(sessions))
		write_block(span, start, sessions, pieces, leaf);
	else
		write_pieces(span, start, sessions, pieces, count ?: 1, leaf);
}

__attribute__((noinline)) void
rt_span_start(struct ringtrace_span *span, const struct ringtrace_context *parent,
	      struct ringtrace_event *start, struct ringtrace_event *stop,
	      const struct iovec *pieces, size_t count, const void *leaf)
{
	if (!rt_self.random)
		rt_thread_seed();
	if (span)
		start_span(span, parent, start, stop, pieces, count, leaf);
}

void ringtrace_span_start_(struct ringtrace_span *span, const struct ringtrace_context *parent,
			   struct ringtrace_event *start, struct ringtrace_event *stop,
			   const struct iovec *pieces, size_t count)
{
	/* With a constant parent, half of begin() falls away. */
	if (unlikely(parent || !span || !rt_self.random))
		rt_span_start(span, parent, start, stop, pieces, count,
			      __builtin_return_address(0));
	else
		start_span(span, NULL, start, stop, pieces, count, __builtin_return_address(0));
}
