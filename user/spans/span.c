// SPDX-License-Identifier: MIT
/*
 * Spans, and the contexts that threads move between.
 *
 * A context's @event_ is the stop event of its span, and NULL if that is remote or there is none.
 * A span whose events are off when it starts stands aside: its context is its parent's. An
 * outermost one does not, so its trace goes on to other services and a later session sees it.
 *
 * There are three ways to start and to stop: for a root, the short way for any other, and the
 * general one, to which the others fall back.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "user/events/emit.h"
#include "user/events/thread.h"

#define INLINE static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define SAMPLED 0x1

/* RUNNING is unlike what memory holds by chance; the others are or-ed into it. */
enum state {
	ENTERED = 1,
	ASIDE = 2,
	NAMED = 4,
	DISPLACED = 8, /* it was entered from elsewhere than its parent */
	ROOT = 16,     /* it came from nowhere, which is not written down until fill_in() */
	REMOTE = RT_TID_REMOTE,
	RUNNING = 0x7270a900,
};

static const struct ringtrace_context nowhere;

INLINE bool is_running(const struct ringtrace_span *span)
{
	return span &&
	       (span->state_ & ~(ENTERED | ASIDE | NAMED | DISPLACED | ROOT | REMOTE)) == RUNNING;
}

INLINE uint32_t slots_of(const struct ringtrace_event *event)
{
	return event ? ring_load(&event->sessions, ACQUIRE) & RT_SLOTS : 0;
}

INLINE void copy_context(struct ringtrace_context *to, const struct ringtrace_context *from)
{
	RT_ID(to->activity) = RT_ID(from->activity);
	RT_ID(to->trace_id) = RT_ID(from->trace_id);
	RT_ID(to->span_id) = RT_ID(from->span_id);
	to->event_ = from->event_;
}

/*
 * Perf events cannot read the thread's activity, so their sampler follows the starts and stops.
 * This tells it of any other move, in the sessions of the context that was @left and of the new.
 */
static void tell_move(struct ringtrace_event *left)
{
	struct ringtrace_event *event = rt_self.context.event_;
	uint32_t slots = slots_of(event);

	rt_emit_switch(event, slots, RT_ID(rt_self.context.activity));
	rt_emit_switch(left, slots_of(left) & ~slots, (rt_id){ 0 });
}

INLINE void move_to(const struct ringtrace_context *context)
{
	copy_context(&rt_self.context, context);
	__atomic_signal_fence(__ATOMIC_SEQ_CST); /* as in rt_thread_retag() */
	rt_self.plain_tag = 0;
}

/* The thread is identified. */
INLINE void enter(struct ringtrace_span *span, const struct ringtrace_context *context)
{
	uint32_t depth = rt_self.depth++, *entered = &rt_self.entered[depth % RT_KNOWN_DEPTH];

	copy_context(&span->outer_, &rt_self.context);
	span->depth_ = depth;
	span->shadowed_ = *entered;
	*entered = context->span_id;
	move_to(context);
}

/* Makes a root a span like any other. */
static void fill_in(struct ringtrace_span *span)
{
	if (!(span->state_ & ROOT))
		return;
	copy_context(&span->outer_, &nowhere);
	span->parent_ = nowhere.activity;
	span->depth_ = span->shadowed_ = 0;
	span->state_ &= ~ROOT;
}

INLINE bool is_innermost(const struct ringtrace_span *span)
{
	return rt_self.context.span_id == span->context.span_id;
}

INLINE void go_back(const struct ringtrace_span *span)
{
	rt_self.entered[span->depth_ % RT_KNOWN_DEPTH] = span->shadowed_;
	rt_self.depth = span->depth_;
	copy_context(&rt_self.context, &span->outer_);
	rt_thread_retag(&span->outer_);
}

/* Nothing points to a span, as its memory may be gone without a stop. So it is known by its id. */
static int leave(const struct ringtrace_span *span)
{
	bool innermost = is_innermost(span);

	if (innermost ||
	    (span->depth_ < rt_self.depth &&
	     rt_self.entered[span->depth_ % RT_KNOWN_DEPTH] == (uint32_t)span->context.span_id))
		go_back(span);
	return innermost ? 0 : -EILSEQ;
}

INLINE struct rt_span_labels labels_of(const struct ringtrace_span *span)
{
	return (struct rt_span_labels){ RT_ID(span->context.activity),
					RT_ID(span->context.trace_id), RT_ID(span->parent_) };
}

static __attribute__((noinline)) void write_pieces(const struct ringtrace_span *span,
						   struct ringtrace_event *event, uint32_t flag,
						   uint64_t stamp, const struct iovec *pieces,
						   size_t count, const void *leaf)
{
	struct rt_span_labels labels = labels_of(span);

	rt_emit_labelled(event, flag | (span->state_ & REMOTE), stamp,
			 (struct iovec){ &labels, sizeof(labels) }, pieces, count, leaf);
}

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
		tell_move(span->outer_.event_);
}

static __attribute__((noinline)) void
start_any(struct ringtrace_span *span, const struct ringtrace_context *parent,
	  struct ringtrace_event *start, struct ringtrace_event *stop, const struct iovec *pieces,
	  size_t count, const void *leaf)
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
		write_pieces(span, start, RT_TID_START, span->start_, pieces, count ?: 1, leaf);
}

/* After the ring refused it the short way. */
static __attribute__((noinline)) void write_start(struct ringtrace_span *span,
						  struct ringtrace_event *start,
						  const struct iovec *piece, const void *leaf)
{
	fill_in(span);
	write_pieces(span, start, RT_TID_START, span->start_, piece, 1, leaf);
}

static __attribute__((noinline)) void start_short(struct ringtrace_span *span,
						  const struct ringtrace_context *parent,
						  struct ringtrace_event *start,
						  struct ringtrace_event *stop,
						  const struct iovec *piece, const void *leaf)
{
	struct rt_span_labels *block = (struct rt_span_labels *)piece->iov_base - 1;

	*block = begin(span, parent, stop);
	span->start_ = ring_counter();
	if (unlikely(!rt_emit_block(start, RT_TID_START | (span->state_ & REMOTE), span->start_,
				    block, sizeof(*block) + piece->iov_len)))
		write_start(span, start, piece, leaf);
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
		start_any(span, parent, start, stop, pieces, count, leaf);
	else if (makes_a_root(parent))
		start_root(span, start, stop, pieces, leaf);
	else
		start_short(span, parent, start, stop, pieces, leaf);
}

INLINE uint64_t since(uint64_t start, uint64_t now)
{
	return now > start ? now - start : 0;
}

static void write_stop(struct ringtrace_span *span, const void *leaf)
{
	uint64_t now = rt_emit_stamp(), end = now, in_ns = span->start_ & RING_STAMP_NS, duration;
	bool named = span->state_ & NAMED;
	struct iovec pieces[] = { { &duration, sizeof(duration) },
				  { span->name_, named ? strlen(span->name_) + 1 : 0 } };

	/* Writers may have changed clocks since the start. */
	if ((now & RING_STAMP_NS) != in_ns)
		end = in_ns ? ring_now() | RING_STAMP_NS : ring_counter();
	duration = since(span->start_, end) | in_ns;
	write_pieces(span, span->context.event_, RT_TID_STOP, now, pieces, 1 + named, leaf);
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
	fill_in(span);
	slots = span->state_ & ASIDE ? 0 : slots_of(span->context.event_);
	if (slots)
		write_stop(span, leaf);
	err = span->state_ & ENTERED ? leave(span) : 0;
	told = span->state_ & ASIDE
		       ? is_innermost(span)
		       : !err && span->state_ & ENTERED && returns_to_parent(span, slots);
	span->state_ = 0;
	if (!told)
		tell_move(span->context.event_);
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

int ringtrace_span_leave(struct ringtrace_span *span)
{
	int err;

	if (!is_running(span) || !(span->state_ & ENTERED))
		return -EINVAL;
	fill_in(span);
	span->state_ &= ~ENTERED;
	err = leave(span);
	tell_move(span->context.event_);
	return err;
}

int ringtrace_span_enter(struct ringtrace_span *span)
{
	if (!is_running(span))
		return -EINVAL;
	if (span->state_ & ENTERED)
		return -EBUSY;
	if (!rt_self.tag)
		rt_thread_identify();
	span->state_ |= ENTERED | DISPLACED;
	enter(span, &span->context);
	tell_move(span->outer_.event_);
	return 0;
}

void ringtrace_context_get(struct ringtrace_context *context)
{
	if (context)
		*context = rt_self.context;
}

void ringtrace_context_swap(struct ringtrace_context *context)
{
	struct ringtrace_context before = rt_self.context;

	if (!context)
		return;
	copy_context(&rt_self.context, context);
	rt_thread_changed();
	*context = before;
	tell_move(before.event_);
}

static struct ringtrace_event named_start, named_stop;

/* Only a program that has such spans gets their events. */
static void declare_named(void)
{
	static const struct ringtrace_provider provider = { sizeof(provider), RT_SPAN_PROVIDER };
	static const struct ringtrace_field fields[] = { { "DurationNs", RINGTRACE_TYPE_U64 },
							 { "Name", RINGTRACE_TYPE_STR },
							 { NULL, 0 } };
	static const struct ringtrace_declaration start = { sizeof(start),
							    &provider,
							    "SpanStart",
							    1,
							    RINGTRACE_INFO | RINGTRACE_START,
							    0x1,
							    fields + 1 },
						  stop = { sizeof(stop),
							   &provider,
							   "SpanStop",
							   2,
							   RINGTRACE_INFO | RINGTRACE_STOP,
							   0x1,
							   fields };

	ringtrace_register_(&named_stop, &stop);
	ringtrace_register_(&named_start, &start);
}

/* Cuts between two characters. Returns the size, with the NUL. */
static size_t keep_name(struct ringtrace_span *span, const char *name)
{
	size_t length = strnlen(name, RINGTRACE_MAX_SPAN_NAME);

	while (length && (name[length] & 0xc0) == 0x80)
		length--;
	*(char *)mempcpy(span->name_, name, length) = '\0';
	return length + 1;
}

int ringtrace_span_start_named(struct ringtrace_span *span, const struct ringtrace_context *parent,
			       const char *name)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct iovec piece;

	if (!span)
		return -EINVAL;
	span->state_ = 0;
	if (!name || !*name)
		return -EINVAL;
	pthread_once(&once, declare_named);
	piece = (struct iovec){ span->name_, keep_name(span, name) };
	start_any(span, parent, &named_start, &named_stop, slots_of(&named_start) ? &piece : NULL,
		  1, __builtin_return_address(0));
	span->state_ |= NAMED;
	return 0;
}
