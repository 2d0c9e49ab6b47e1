// SPDX-License-Identifier: MIT
/* Spans that have a name in place of a declaration. */
#include <errno.h>
#include <pthread.h>

#include "user/library/spans/span.h"

static struct ringtrace_event named_start, named_stop;

/* Only a program that has such spans gets their events. */
static void declare_named(void)
{
	static const struct ringtrace_provider provider = { sizeof(provider), RT_SPAN_PROVIDER };
	static const struct ringtrace_field fields[] = { { "DurationNs", RINGTRACE_TYPE_U64 },
							 { "Name", RINGTRACE_TYPE_STR },
							 { NULL, 0 } };
	static const struct ringtrace_declaration both[] = {
		{ sizeof(*both), &provider, "SpanStart", 1, RINGTRACE_INFO | RINGTRACE_START, 0x1,
		  fields + 1 },
		{ sizeof(*both), &provider, "SpanStop", 2, RINGTRACE_INFO | RINGTRACE_STOP, 0x1,
		  fields },
	};

	ringtrace_register_(&named_stop, &both[1]);
	ringtrace_register_(&named_start, &both[0]);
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
	span->name_size_ = rt_span_keep_text(span, span->name_, name);
	/* The copy would have to be waited for. */
	piece = (struct iovec){ name[span->name_size_ - 1] ? span->name_ : (char *)name,
				span->name_size_ };
	rt_span_start(span, parent, &named_start, &named_stop,
		      slots_of(&named_start) ? &piece : NULL, 1, __builtin_return_address(0));
	span->state_ |= NAMED;
	return 0;
}
