// SPDX-License-Identifier: MIT
/*
 * Spans, and the contexts that threads move between.
 *
 * A context's @event_ is the stop event of its span, and NULL if that is remote or there is none.
 * A span whose events are off when it starts stands aside: its context is its parent's. An
 * outermost one does not, so its trace goes on to other services and a later session sees it.
 */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "user/events/emit.h"
#include "user/events/thread.h"

#define INLINE static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define SAMPLED 0x1
#define MAX_BLOCK 256

/* RUNNING is unlike what memory holds by chance; the others are or-ed into it. */
enum state {
	ENTERED = 1,
	ASIDE = 2,
	NAMED = 4,
	RUNNING = 0x7370a900,
};

INLINE bool is_running(const struct ringtrace_span *span)
{
	return span && (span->state_ & ~(ENTERED | ASIDE | NAMED)) == RUNNING;
}

INLINE uint32_t slots_of(const struct ringtrace_event *event)
{
	return event ? ring_load(&event->sessions, ACQUIRE) & RT_SLOTS : 0;
}

INLINE void copy_context(struct ringtrace_context *to, const struct ringtrace_context *from)
{
	RT_ID(to->activity) = *(const rt_id *)&from->activity;
	RT_ID(to->trace_id) = *(const rt_id *)&from->trace_id;
	RT_ID(to->span_id) = *(const rt_id *)&from->span_id;
	to->event_ = from->event_;
}

INLINE void move_to(const struct ringtrace_context *context)
{
	copy_context(&rt_self.context, context);
	rt_thread_changed();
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

INLINE void enter(struct ringtrace_span *span)
{
	uint32_t *entered = &rt_self.entered[rt_self.depth % RT_KNOWN_DEPTH];

	copy_context(&span->outer_, &rt_self.context);
	span->depth_ = rt_self.depth++;
	span->shadowed_ = *entered;
	*entered = span->context.span_id;
	move_to(&span->context);
}

/* Nothing points to a span, as its memory may be gone without a stop. So it is known by its id. */
INLINE int leave(struct ringtrace_span *span)
{
	uint32_t *entered = &rt_self.entered[span->depth_ % RT_KNOWN_DEPTH];
	bool innermost = rt_self.context.span_id == span->context.span_id;

	if (unlikely(!innermost) &&
	    (span->depth_ >= rt_self.depth || *entered != (uint32_t)span->context.span_id))
		return -EILSEQ;
	*entered = span->shadowed_;
	rt_self.depth = span->depth_;
	move_to(&span->outer_);
	return innermost ? 0 : -EILSEQ;
}

INLINE void set_labels(struct rt_record_labels *labels, const struct ringtrace_span *span)
{
	labels->activity = *(const rt_id *)&span->context.activity;
	labels->trace_id = *(const rt_id *)&span->context.trace_id;
	RT_ID(labels->span_id) = (rt_id){ span->context.span_id, span->remote_parent_ };
	labels->related = *(const rt_id *)&span->parent_;
}

INLINE void descend(struct ringtrace_span *span, const struct ringtrace_context *parent)
{
	uint64_t id = rt_thread_random(), above = parent->span_id;
	uint64_t root = parent->event_ ? (*(const rt_id *)&parent->activity)[0] : id;
	rt_id trace_id = above ? *(const rt_id *)&parent->trace_id
			       : (rt_id){ rt_thread_random(), rt_thread_random() };

	span->remote_parent_ = parent->event_ ? 0 : above;
	RT_ID(span->parent_) = *(const rt_id *)&parent->activity;
	RT_ID(span->context.span_id) = (rt_id){ id, above ? parent->trace_flags : SAMPLED };
	RT_ID(span->context.activity) = (rt_id){ root, id };
	RT_ID(span->context.trace_id) = trace_id;
}

INLINE void write_start(const struct ringtrace_span *span, struct ringtrace_event *event,
			const struct iovec *pieces, size_t count, const void *leaf)
{
	struct {
		struct rt_record_labels labels;
		rt_id payload[MAX_BLOCK / sizeof(rt_id)];
	} block;

	set_labels(&block.labels, span);
	if (!count) {
		for (size_t i = 0; i * sizeof(rt_id) < pieces->iov_len; i++) {
			block.payload[i] = ((const rt_id *)pieces->iov_base)[i];
			__asm__(""); /* or it becomes a slow memcpy() */
		}
		if (rt_emit_block(event, RT_TID_RELATED | RT_TID_START, span->start_, &block,
				  sizeof(block.labels) + pieces->iov_len))
			return;
	}
	rt_emit_labelled(event, RT_TID_RELATED | RT_TID_START, span->start_, &block.labels, pieces,
			 count ?: 1, leaf);
}

static __attribute__((noinline)) void stand_aside(struct ringtrace_span *span,
						  const struct ringtrace_context *parent)
{
	copy_context(&span->context, parent);
	span->state_ = RUNNING | ENTERED | ASIDE;
	enter(span);
	if (span->context.span_id != span->outer_.span_id)
		tell_move(span->outer_.event_);
}

INLINE void start_span(struct ringtrace_span *span, const struct ringtrace_context *parent,
		       struct ringtrace_event *start, struct ringtrace_event *stop,
		       const struct iovec *pieces, size_t count, const void *leaf)
{
	parent = parent ?: &rt_self.context;
	if (!pieces && parent->event_) {
		stand_aside(span, parent);
		return;
	}
	span->start_ = rt_emit_stamp();
	descend(span, parent);
	span->context.event_ = stop;
	span->state_ = RUNNING | ENTERED;
	enter(span);
	if (pieces)
		write_start(span, start, pieces, count, leaf);
}

void ringtrace_span_start_(struct ringtrace_span *span, const struct ringtrace_context *parent,
			   struct ringtrace_event *start, struct ringtrace_event *stop,
			   const struct iovec *pieces, size_t count)
{
	if (span)
		start_span(span, parent, start, stop, pieces, count, __builtin_return_address(0));
}

/* In the units of @start, even if writers have changed clocks since. */
INLINE uint64_t elapsed(uint64_t start, uint64_t now)
{
	if (unlikely((start ^ now) & RING_STAMP_NS))
		now = start & RING_STAMP_NS ? ring_now() | RING_STAMP_NS : ring_counter();
	return (now > start ? now - start : 0) | (start & RING_STAMP_NS);
}

INLINE void write_stop(struct ringtrace_span *span, const void *leaf)
{
	uint64_t now = rt_emit_stamp();
	bool named = span->state_ & NAMED;
	struct {
		struct rt_record_labels labels;
		rt_id duration;
	} block;

	set_labels(&block.labels, span);
	block.duration = (rt_id){ elapsed(span->start_, now) };
	if (named || !rt_emit_block(span->context.event_, RT_TID_RELATED | RT_TID_STOP, now, &block,
				    sizeof(block.labels) + sizeof(uint64_t))) {
		struct iovec pieces[] = { { &block.duration, sizeof(uint64_t) },
					  { span->name_, named ? strlen(span->name_) + 1 : 0 } };

		rt_emit_labelled(span->context.event_, RT_TID_RELATED | RT_TID_STOP, now,
				 &block.labels, pieces, 1 + named, leaf);
	}
}

/* A stop says that the thread is back in the parent. Whether that is so, for all who read it. */
INLINE bool is_back_in_parent(const struct ringtrace_span *span, uint32_t slots)
{
	rt_id parent = *(const rt_id *)&span->parent_;

	return !rt_id_is_set(parent ^ RT_ID(rt_self.context.activity)) &&
	       (!rt_id_is_set(parent) || !(slots & ~slots_of(rt_self.context.event_)));
}

int ringtrace_span_stop(struct ringtrace_span *span)
{
	uint32_t slots;
	bool moved;
	int err;

	if (unlikely(!is_running(span)))
		return -EINVAL;
	slots = span->state_ & ASIDE ? 0 : slots_of(span->context.event_);
	if (slots)
		write_stop(span, __builtin_return_address(0));
	err = span->state_ & ENTERED ? leave(span) : 0;
	moved = slots ? !is_back_in_parent(span, slots)
		      : span->state_ & ASIDE && rt_self.context.span_id != span->context.span_id;
	span->state_ = 0;
	if (unlikely(moved))
		tell_move(span->context.event_);
	return err;
}

int ringtrace_span_leave(struct ringtrace_span *span)
{
	int err;

	if (!is_running(span) || !(span->state_ & ENTERED))
		return -EINVAL;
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
	span->state_ |= ENTERED;
	enter(span);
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
	move_to(context);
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
	start_span(span, parent, &named_start, &named_stop, slots_of(&named_start) ? &piece : NULL,
		   1, __builtin_return_address(0));
	span->state_ |= NAMED;
	return 0;
}
