// SPDX-License-Identifier: MIT
/* Starting a span: its ids, and its start event. */
#include "user/library/spans/span.h"

#define SAMPLED 0x1

INLINE struct ringtrace_context context_of(struct rt_span_labels labels, uint64_t flags,
					   struct ringtrace_event *stop)
{
	struct ringtrace_context context;

	RT_ID(context.activity) = labels.activity;
	RT_ID(context.trace_id) = labels.trace_id;
	RT_ID(context.span_id) = (rt_id){ labels.activity[1], flags };
	context.event_ = stop;
	return context;
}

/* Makes the span a child of @given or of the thread's context, and enters it. */
INLINE struct rt_span_labels begin(struct ringtrace_span *span,
				   const struct ringtrace_context *given,
				   struct ringtrace_event *stop)
{
	const struct ringtrace_context *parent = given ?: &rt_self.context;
	struct rt_span_labels labels = rt_root_labels(rt_thread_random());
	uint32_t state = RUNNING | ENTERED;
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
	}
	context = context_of(labels, flags, stop);
	copy_context(&span->context, &context);
	RT_ID(span->parent_) = labels.parent;
	span->state_ = state;
	enter(span, &context);
	return labels;
}

static void stand_aside(struct ringtrace_span *span, const struct ringtrace_context *parent)
{
	copy_context(&span->context, parent);
	span->state_ = RUNNING | ENTERED | ASIDE;
	enter(span, &span->context);
	if (span->context.span_id != span->outer_.span_id)
		rt_span_tell_move(span->outer_.event_);
}

void rt_span_start(struct ringtrace_span *span, const struct ringtrace_context *parent,
		   struct ringtrace_event *start, struct ringtrace_event *stop,
		   const struct iovec *pieces, size_t count, const void *leaf)
{
	if (!span)
		return;
	if (!rt_self.random)
		rt_thread_seed();
	if (!pieces && (parent ?: &rt_self.context)->event_) {
		stand_aside(span, parent ?: &rt_self.context);
		return;
	}
	span->start_ = rt_emit_stamp();
	begin(span, parent, stop);
	if (pieces)
		rt_span_write(span, start, RT_TID_START, span->start_, pieces, count ?: 1, leaf);
}

/* After the ring refused it the short way. */
static __attribute__((noinline)) void write_start(struct ringtrace_span *span,
						  struct ringtrace_event *start,
						  const struct iovec *piece, const void *leaf)
{
	rt_span_fill_in(span);
	rt_span_write(span, start, RT_TID_START, span->start_, piece, 1, leaf);
}

INLINE void start_short(struct ringtrace_span *span, const struct ringtrace_context *parent,
			struct ringtrace_event *start, struct ringtrace_event *stop,
			const struct iovec *piece, const void *leaf)
{
	struct rt_span_labels *block = (struct rt_span_labels *)piece->iov_base - 1;

	*block = begin(span, parent, stop);
	span->start_ = ring_counter();
	if (unlikely(!rt_emit_block(start, RT_TID_START | (span->state_ & REMOTE), span->start_,
				    block, sizeof(*block) + piece->iov_len)))
		write_start(span, start, piece, leaf);
}

static __attribute__((noinline)) void start_from(struct ringtrace_span *span,
						 const struct ringtrace_context *parent,
						 struct ringtrace_event *start,
						 struct ringtrace_event *stop,
						 const struct iovec *piece, const void *leaf)
{
	start_short(span, parent, start, stop, piece, leaf);
}

/* In a span of this process, most of begin()'s cases fall away. */
static __attribute__((noinline)) void start_child(struct ringtrace_span *span,
						  struct ringtrace_event *start,
						  struct ringtrace_event *stop,
						  const struct iovec *piece, const void *leaf)
{
	if (unlikely(!rt_self.context.span_id || !rt_self.context.event_))
		start_from(span, NULL, start, stop, piece, leaf);
	else
		start_short(span, NULL, start, stop, piece, leaf);
}

INLINE bool makes_a_root(const struct ringtrace_context *parent)
{
	return !parent && rt_self.plain_tag && !rt_self.depth;
}

/* As begin(). Returns the trace id. */
INLINE rt_id begin_root(struct ringtrace_span *span, struct ringtrace_event *stop)
{
	rt_id trace_id = rt_thread_random();
	struct ringtrace_context context = context_of(rt_root_labels(trace_id), SAMPLED, stop);

	copy_context(&span->context, &context);
	span->state_ = RUNNING | ENTERED | ROOT;
	rt_self.depth = 1;
	rt_self.entered[0] = trace_id[1];
	move_to(&context);
	return trace_id;
}

static __attribute__((noinline)) void start_root(struct ringtrace_span *span,
						 struct ringtrace_event *start,
						 struct ringtrace_event *stop,
						 const struct iovec *piece, const void *leaf)
{
	rt_id *block = (rt_id *)piece->iov_base - 1;

	*block = begin_root(span, stop);
	span->start_ = ring_counter();
	if (unlikely(!rt_emit_block(start, RT_TID_START | RT_TID_ROOT, span->start_, block,
				    sizeof(*block) + piece->iov_len)))
		write_start(span, start, piece, leaf);
}

static __attribute__((noinline)) void start_unwritten_root(struct ringtrace_span *span,
							   struct ringtrace_event *stop)
{
	begin_root(span, stop);
	span->start_ = rt_emit_stamp();
}

void ringtrace_span_start_(struct ringtrace_span *span, const struct ringtrace_context *parent,
			   struct ringtrace_event *start, struct ringtrace_event *stop,
			   const struct iovec *pieces, size_t count)
{
	const void *leaf = __builtin_return_address(0);
	bool usual = !count && span && rt_self.random;

	if (usual && !pieces && makes_a_root(parent))
		start_unwritten_root(span, stop);
	else if (unlikely(!usual || !pieces || !rt_emit_is_short(start)))
		rt_span_start(span, parent, start, stop, pieces, count, leaf);
	else if (makes_a_root(parent))
		start_root(span, start, stop, pieces, leaf);
	else if (!parent)
		start_child(span, start, stop, pieces, leaf);
	else
		start_from(span, parent, start, stop, pieces, leaf);
}
