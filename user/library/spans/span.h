/* SPDX-License-Identifier: MIT */
/*
 * What starting, stopping and moving spans share.
 *
 * A context's @event_ is the stop event of its span, and NULL if that is remote or there is none.
 * A span whose events are off when it starts stands aside: its context is its parent's. An
 * outermost one does not, so its trace goes on to other services and a later session sees it.
 *
 * Each step is written once, and inlined with the usual states as constants.
 */
#pragma once

#include <string.h>
#include <sys/param.h>

#include "user/library/events/emit.h"

/* RUNNING is unlike what memory holds by chance; the others are or-ed into it. */
enum state {
	ENTERED = 1,
	ASIDE = 2,
	NAMED = 4,
	DISPLACED = 8, /* it was entered from elsewhere than its parent */
	TOP = 16,      /* or from no context at all, which is not written down */
	FAILED = 32,   /* it has a reason_of() */
	ROOT = RT_TID_ROOT,
	REMOTE = RT_TID_REMOTE,
	RUNNING = 0x6270a900,
};

/* In place of the start of a span that did not read the clock. */
#define UNTIMED UINT64_MAX

static const struct ringtrace_context nowhere;

INLINE bool is_running(const struct ringtrace_span *span)
{
	return span && (span->state_ & ~(ENTERED | ASIDE | NAMED | DISPLACED | TOP | ROOT | FAILED |
					 REMOTE)) == RUNNING;
}

INLINE uint32_t slots_of(const struct ringtrace_event *event)
{
	return event ? rt_sessions_of(event) & RT_SLOTS : 0;
}

INLINE void copy_context(struct ringtrace_context *to, const struct ringtrace_context *from)
{
	RT_ID(to->activity) = RT_ID(from->activity);
	RT_ID(to->trace_id) = RT_ID(from->trace_id);
	RT_ID(to->span_id) = RT_ID(from->span_id);
	to->event_ = from->event_;
}

INLINE const struct ringtrace_context *outer_of(const struct ringtrace_span *span)
{
	return span->state_ & TOP ? &nowhere : &span->outer_;
}

/* TOP if the thread is in no span or activity. */
INLINE uint32_t thread_place(void)
{
	const rt_half *activity = (void *)&rt_self.context.activity;

	return rt_self.depth | rt_self.context.span_id | activity[0] | activity[1] ? 0 : TOP;
}

/* Notes where the thread, which is identified, stands: @state has its thread_place(). */
INLINE void step_in(struct ringtrace_span *span, uint64_t span_id, uint32_t state)
{
	uint32_t depth = state & TOP ? 0 : rt_self.depth;
	uint32_t *entered = &rt_self.entered[depth % RT_KNOWN_DEPTH];

	if (!(state & TOP)) {
		copy_context(&span->outer_, &rt_self.context);
		span->shadowed_ = *entered;
		span->depth_ = depth;
	}
	span->state_ = state | ENTERED;
	rt_self.depth = depth + 1;
	*entered = span_id;
}

INLINE void enter(struct ringtrace_span *span, const struct ringtrace_context *context,
		  uint32_t state)
{
	step_in(span, context->span_id, state);
	copy_context(&rt_self.context, context);
}

INLINE bool is_innermost(const struct ringtrace_span *span)
{
	return rt_self.context.span_id == span->context.span_id;
}

INLINE bool is_thread_in(const struct ringtrace_context *context)
{
	const rt_half *own = (void *)&rt_self.context.activity, *other = (void *)&context->activity;

	return !((rt_self.context.span_id ^ context->span_id) | (own[0] ^ other[0]) |
		 (own[1] ^ other[1]));
}

/* Takes the thread out of the span. -EILSEQ if that was not its innermost. */
INLINE int step_out(const struct ringtrace_span *span, uint32_t state)
{
	uint32_t depth = state & TOP ? 0 : span->depth_;
	uint32_t *entered = &rt_self.entered[depth % RT_KNOWN_DEPTH];
	bool innermost = is_innermost(span);

	/* Nothing points to a span, as its memory may be gone without a stop: so go by its id. */
	if (unlikely(!innermost) &&
	    (depth >= rt_self.depth || *entered != (uint32_t)span->context.span_id))
		return -EILSEQ;
	rt_self.depth = depth;
	if (state & TOP) {
		copy_context(&rt_self.context, &nowhere);
	} else {
		*entered = span->shadowed_;
		/* Most spans that stood aside have nothing to put back. */
		if (!(state & ASIDE) || unlikely(!is_thread_in(&span->outer_)))
			copy_context(&rt_self.context, &span->outer_);
	}
	return innermost ? 0 : -EILSEQ;
}

/* A start or a stop, as @flags say. A root's trace id stands for all of its @labels. */
INLINE struct rt_emission span_event(const struct ringtrace_span *span, uint32_t flags,
				     struct ringtrace_event *event, uint32_t sessions,
				     struct rt_span_labels *labels)
{
	struct rt_emission it = { event, sessions, flags,
				  .labels = { (void *)span->context.trace_id, sizeof(rt_id) } };

	if (!(flags & RT_TID_ROOT)) {
		*labels = (struct rt_span_labels){ RT_ID(span->context.activity),
						   RT_ID(span->context.trace_id),
						   RT_ID(span->parent_) };
		it.labels = (struct iovec){ labels, sizeof(*labels) };
	}
	return it;
}

/* It follows a name given at run time. The longest name leaves it only its own NUL. */
INLINE char *reason_of(struct ringtrace_span *span, uint32_t state)
{
	return span->name_ + (state & NAMED ? MIN(span->name_size_, RINGTRACE_MAX_SPAN_NAME) : 0);
}

/* span.c */

/* Copies @text to @at in the span's @name_, cut between two characters. Returns its size. */
size_t rt_span_keep_text(struct ringtrace_span *span, char *at, const char *text);

/*
 * Perf events cannot read the thread's activity, so their sampler follows the starts and stops.
 * This tells it of any other move, in the sessions of the context that was @left and of the new.
 */
void rt_span_tell_move(struct ringtrace_event *left);

/* start.c */

/* As ringtrace_span_start_(). @leaf is the return address into the program. */
void rt_span_start(struct ringtrace_span *span, const struct ringtrace_context *parent,
		   struct ringtrace_event *start, struct ringtrace_event *stop,
		   const struct iovec *pieces, size_t count, const void *leaf);
