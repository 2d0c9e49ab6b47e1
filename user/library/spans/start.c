// SPDX-License-Identifier: MIT
/* Starting a span: its ids, and its start event. */
#include "user/library/spans/span.h"

#define SAMPLED 0x1

/* Spans that come faster than this would spend over 1 % of their thread's time on the clock. */
#define CROWD 64
#define CROWD_NS (CROWD * 2500ull)

/* Makes the span a child of @parent, and enters it. Returns its state, which starts as @state. */
INLINE uint32_t begin(struct ringtrace_span *span, const struct ringtrace_context *parent,
		      struct ringtrace_event *stop, uint32_t state)
{
	struct rt_span_labels labels = rt_root_labels(rt_thread_random());
	struct ringtrace_context context;
	uint64_t flags = SAMPLED;

	labels.parent = RT_ID(parent->activity);
	if (parent->span_id) {
		labels.trace_id = RT_ID(parent->trace_id);
		flags = parent->trace_flags;
		if (unlikely(!parent->event_)) {
			labels.parent = (rt_id){ 0, parent->span_id };
			state |= REMOTE;
		} else {
			labels.activity[0] = labels.parent[0];
		}
	} else if (rt_is_zero(&parent->activity)) {
		state |= ROOT;
	}
	RT_ID(context.activity) = labels.activity;
	RT_ID(context.trace_id) = labels.trace_id;
	RT_ID(context.span_id) = (rt_id){ labels.activity[1], flags };
	context.event_ = stop;
	copy_context(&span->context, &context);
	if (!(state & ROOT))
		RT_ID(span->parent_) = labels.parent;
	enter(span, &context, state);
	return state;
}

/* The state of a span that is to start under @parent. */
INLINE uint32_t first_state(const struct ringtrace_context *parent)
{
	bool displaced = rt_id_is_set(RT_ID(parent->activity) ^ RT_ID(rt_self.context.activity));

	return RUNNING | thread_place() | (displaced ? DISPLACED : 0);
}

static __attribute__((noinline)) void time_root(struct ringtrace_span *span)
{
	uint64_t now;

	if (rt_self.untimed || ++rt_self.batch < CROWD) {
		span->start_ = rt_emit_stamp();
		return;
	}
	now = rt_now();
	span->start_ = now | RING_STAMP_NS;
	rt_self.batch = rt_self.untimed = now - rt_self.batch_start < CROWD_NS ? CROWD - 1 : 0;
	rt_self.batch_start = now;
}

/* Only a session that starts before the span's end needs its start, so a crowd goes without. */
INLINE void begin_unwritten(struct ringtrace_span *span, const struct ringtrace_context *parent,
			    struct ringtrace_event *stop, uint32_t state)
{
	begin(span, parent, stop, state);
	if (unlikely(!rt_self.untimed) || unlikely(rt_sessions_of(stop))) {
		time_root(span);
		return;
	}
	rt_self.untimed--;
	span->start_ = UNTIMED;
}

static __attribute__((noinline)) void start_off(struct ringtrace_span *span,
						const struct ringtrace_context *parent,
						struct ringtrace_event *stop)
{
	if (!span)
		return;
	if (!rt_self.random)
		rt_thread_seed();
	if (!parent->event_) {
		begin_unwritten(span, parent, stop, first_state(parent));
		return;
	}
	copy_context(&span->context, parent);
	enter(span, &span->context, RUNNING | ASIDE | thread_place());
	if (span->context.span_id != outer_of(span)->span_id)
		rt_span_tell_move(outer_of(span)->event_);
}

/* The usual two cases, with what is constant in them. */
void ringtrace_span_skip_(struct ringtrace_span *span, const struct ringtrace_context *parent,
			  struct ringtrace_event *stop)
{
	if (unlikely(parent) || unlikely(!span) || unlikely(!rt_self.random)) {
		start_off(span, parent ?: &rt_self.context, stop);
	} else if (unlikely(rt_self.context.event_)) {
		copy_context(&span->context, &rt_self.context);
		step_in(span, rt_self.context.span_id, RUNNING | ASIDE);
	} else if (unlikely(!thread_place())) {
		start_off(span, &rt_self.context, stop);
	} else {
		begin_unwritten(span, &nowhere, stop, RUNNING | TOP);
	}
}

INLINE uint32_t start_flags(uint32_t state)
{
	return RT_TID_START | (state & (ROOT | REMOTE));
}

static __attribute__((noinline)) void write_pieces(struct ringtrace_span *span,
						   struct ringtrace_event *start, uint32_t sessions,
						   const struct iovec *pieces, size_t count,
						   const void *leaf)
{
	struct rt_span_labels labels;
	struct rt_emission it =
		span_event(span, start_flags(span->state_), start, sessions, &labels);

	it.stamp = span->start_ = rt_emit_stamp();
	it.pieces = pieces;
	it.count = count;
	rt_emit(&it, leaf);
}

INLINE void start_on(struct ringtrace_span *span, const struct ringtrace_context *parent,
		     struct ringtrace_event *start, struct ringtrace_event *stop,
		     const struct iovec *pieces, size_t count, const void *leaf, uint32_t state)
{
	uint32_t flags = start_flags(begin(span, parent, stop, state));
	struct rt_span_labels labels;
	struct rt_emission it = span_event(span, flags, start, rt_sessions_of(start), &labels);

	if (!count && rt_emit_needs_no_call(it.sessions)) {
		it.stamp = span->start_ = ring_counter();
		it.pieces = pieces;
		if (!unlikely(!rt_emit_fast(&it, true)))
			return;
	}
	write_pieces(span, start, it.sessions, pieces, count ?: 1, leaf);
}

__attribute__((noinline)) void
rt_span_start(struct ringtrace_span *span, const struct ringtrace_context *parent,
	      struct ringtrace_event *start, struct ringtrace_event *stop,
	      const struct iovec *pieces, size_t count, const void *leaf)
{
	if (!pieces || !span) {
		ringtrace_span_skip_(span, parent, stop);
		return;
	}
	if (!rt_self.random)
		rt_thread_seed();
	parent = parent ?: &rt_self.context;
	start_on(span, parent, start, stop, pieces, count, leaf, first_state(parent));
}

/* The usual two cases, with what is constant in them. */
void ringtrace_span_start_(struct ringtrace_span *span, const struct ringtrace_context *parent,
			   struct ringtrace_event *start, struct ringtrace_event *stop,
			   const struct iovec *pieces, size_t count)
{
	const void *leaf = __builtin_return_address(0);

	if (unlikely(parent) || unlikely(!span) || unlikely(!pieces) || unlikely(!rt_self.random))
		rt_span_start(span, parent, start, stop, pieces, count, leaf);
	else if (thread_place())
		start_on(span, &nowhere, start, stop, pieces, count, leaf, RUNNING | TOP);
	else
		start_on(span, &rt_self.context, start, stop, pieces, count, leaf, RUNNING);
}
