/* SPDX-License-Identifier: MIT */
/*
 * What starting, stopping and moving spans share.
 *
 * A context's @event_ is the stop event of its span, and NULL if that is remote or there is none.
 * A span whose events are off when it starts stands aside: its context is its parent's. An
 * outermost one does not, so its trace goes on to other services and a later session sees it.
 *
 * There are three ways to start and to stop: for a root, the short way for any other, and the
 * general one, to which the others fall back.
 */
#pragma once

#include <string.h>

#include "user/library/events/emit.h"

#define INLINE static inline __attribute__((always_inline))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* RUNNING is unlike what memory holds by chance; the others are or-ed into it. */
enum state {
	ENTERED = 1,
	ASIDE = 2,
	NAMED = 4,
	DISPLACED = 8, /* it was entered from elsewhere than its parent */
	ROOT = 16,     /* it came from nowhere, which is not written down until rt_span_fill_in() */
	FAILED = 32,   /* it has a reason_of(), and stops the general way */
	REMOTE = RT_TID_REMOTE,
	RUNNING = 0x7270a900,
};

static const struct ringtrace_context nowhere;

INLINE bool is_running(const struct ringtrace_span *span)
{
	return span && (span->state_ &
			~(ENTERED | ASIDE | NAMED | DISPLACED | ROOT | FAILED | REMOTE)) == RUNNING;
}

INLINE uint32_t slots_of(const struct ringtrace_event *event)
{
	return event ? rt_atomic_load(&event->sessions, ACQUIRE) & RT_SLOTS : 0;
}

INLINE void copy_context(struct ringtrace_context *to, const struct ringtrace_context *from)
{
	RT_ID(to->activity) = RT_ID(from->activity);
	RT_ID(to->trace_id) = RT_ID(from->trace_id);
	RT_ID(to->span_id) = RT_ID(from->span_id);
	to->event_ = from->event_;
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

INLINE struct rt_span_labels labels_of(const struct ringtrace_span *span)
{
	return (struct rt_span_labels){ RT_ID(span->context.activity),
					RT_ID(span->context.trace_id), RT_ID(span->parent_) };
}

/* It follows a name given at run time. The longest name leaves it only its own NUL. */
INLINE char *reason_of(struct ringtrace_span *span)
{
	return span->name_ +
	       (span->state_ & NAMED ? strnlen(span->name_, RINGTRACE_MAX_SPAN_NAME - 1) + 1 : 0);
}

/* span.c */

/* Copies @text to @at in the span's @name_, cut between two characters. Returns its size. */
size_t rt_span_keep_text(struct ringtrace_span *span, char *at, const char *text);

/*
 * Perf events cannot read the thread's activity, so their sampler follows the starts and stops.
 * This tells it of any other move, in the sessions of the context that was @left and of the new.
 */
void rt_span_tell_move(struct ringtrace_event *left);
/* Makes a root a span like any other. */
void rt_span_fill_in(struct ringtrace_span *span);
/* Takes the thread out of the span. -EILSEQ if that was not its innermost. */
int rt_span_step_out(const struct ringtrace_span *span);
/* Writes a start or a stop, as @flag says, the general way. */
void rt_span_write(const struct ringtrace_span *span, struct ringtrace_event *event, uint32_t flag,
		   uint64_t stamp, const struct iovec *pieces, size_t count, const void *leaf);

/* start.c */

/* As ringtrace_span_start_(), the general way. @leaf is the return address into the program. */
void rt_span_start(struct ringtrace_span *span, const struct ringtrace_context *parent,
		   struct ringtrace_event *start, struct ringtrace_event *stop,
		   const struct iovec *pieces, size_t count, const void *leaf);
