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

static void write_switch(struct ringtrace_event *event, uint32_t slots, const void *activity)
{
	if (slots)
		rt_emit(&(struct rt_emission){ event, slots, RT_TID_SWITCH, rt_emit_stamp(),
					       .labels = { (void *)activity, sizeof(rt_id) } },
			NULL);
}

void rt_span_tell_move(struct ringtrace_event *left)
{
	struct ringtrace_event *event = rt_self.context.event_;
	uint32_t slots = slots_of(event);

	write_switch(event, slots, &rt_self.context.activity);
	write_switch(left, slots_of(left) & ~slots, &nowhere.activity);
}

int ringtrace_span_fail(struct ringtrace_span *span, const char *reason)
{
	if (!is_running(span))
		return -EINVAL;
	rt_span_keep_text(span, reason_of(span, span->state_), reason ?: "");
	span->state_ |= FAILED;
	return 0;
}

int ringtrace_span_leave(struct ringtrace_span *span)
{
	int err;

	if (!is_running(span) || !(span->state_ & ENTERED))
		return -EINVAL;
	span->state_ &= ~ENTERED;
	err = step_out(span, span->state_);
	rt_span_tell_move(span->context.event_);
	return err;
}

int ringtrace_span_enter(struct ringtrace_span *span)
{
	if (!is_running(span))
		return -EINVAL;
	if (span->state_ & ENTERED)
		return -EBUSY;
	rt_thread_id();
	enter(span, &span->context, (span->state_ & ~TOP) | thread_place() | DISPLACED);
	rt_span_tell_move(outer_of(span)->event_);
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
	rt_thread_id();
	copy_context(&rt_self.context, context);
	*context = before;
	rt_span_tell_move(before.event_);
}
