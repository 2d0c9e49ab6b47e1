// SPDX-License-Identifier: MIT
/* A thread's moves between spans and contexts. */
#include "user/library/spans/span.h"

#include <errno.h>

size_t rt_span_keep_text(struct ringtrace_span *span, char *at, const char *text)
{
	size_t length = strnlen(text, span->name_ + RINGTRACE_MAX_SPAN_NAME - at);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	*(char *)mempcpy(at, text, length) = '\0';
	return length + 1;
}

void rt_span_tell_move(struct ringtrace_event *left)
{
	struct ringtrace_event *event = rt_self.context.event_;
	uint32_t slots = slots_of(event);

	rt_emit_switch(event, slots, RT_ID(rt_self.context.activity));
	rt_emit_switch(left, slots_of(left) & ~slots, (rt_id){ 0 });
}

void rt_span_fill_in(struct ringtrace_span *span)
{
	if (!(span->state_ & ROOT))
		return;
	copy_context(&span->outer_, &nowhere);
	span->parent_ = nowhere.activity;
	span->depth_ = span->shadowed_ = 0;
	span->state_ &= ~ROOT;
}

/* Nothing points to a span, as its memory may be gone without a stop. So it is known by its id. */
int rt_span_step_out(const struct ringtrace_span *span)
{
	bool innermost = is_innermost(span);

	if (innermost ||
	    (span->depth_ < rt_self.depth &&
	     rt_self.entered[span->depth_ % RT_KNOWN_DEPTH] == (uint32_t)span->context.span_id))
		go_back(span);
	return innermost ? 0 : -EILSEQ;
}

void rt_span_write(const struct ringtrace_span *span, struct ringtrace_event *event, uint32_t flag,
		   uint64_t stamp, const struct iovec *pieces, size_t count, const void *leaf)
{
	struct rt_span_labels labels = labels_of(span);

	rt_emit_labelled(event, flag | (span->state_ & REMOTE), stamp,
			 (struct iovec){ &labels, sizeof(labels) }, pieces, count, leaf);
}

int ringtrace_span_fail(struct ringtrace_span *span, const char *reason)
{
	if (!is_running(span))
		return -EINVAL;
	rt_span_keep_text(span, reason_of(span), reason ?: "");
	span->state_ |= FAILED;
	return 0;
}

int ringtrace_span_leave(struct ringtrace_span *span)
{
	int err;

	if (!is_running(span) || !(span->state_ & ENTERED))
		return -EINVAL;
	rt_span_fill_in(span);
	span->state_ &= ~ENTERED;
	err = rt_span_step_out(span);
	rt_span_tell_move(span->context.event_);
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
	rt_span_tell_move(span->outer_.event_);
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
	rt_span_tell_move(before.event_);
}
