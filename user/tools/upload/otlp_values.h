/* SPDX-License-Identifier: MIT */
/* OTLP's attributes. As with any put, a buffer notes if memory ran out. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/buffer.h"
#include "user/tools/upload/otlp.pb-c.h"

/* The message that has the attributes. */
enum rt_otlp_owner {
	RT_OTLP_SPAN,
	RT_OTLP_LOG,
	RT_OTLP_OBJECT, /* also a resource */
	RT_OTLP_LIST,	/* whose items have no keys */
};

void rt_otlp_put_text(struct rt_buffer *out, enum rt_otlp_owner owner, const char *key,
		      const char *text);
void rt_otlp_put_integer(struct rt_buffer *out, enum rt_otlp_owner owner, const char *key,
			 int64_t integer);
/* @scratch is as for nt_read_values(). */
void rt_otlp_put_fields(struct rt_buffer *out, enum rt_otlp_owner owner,
			const struct nt_read_event *event, struct rt_buffer *scratch);

static inline ProtobufCBinaryData rt_otlp_bytes(const struct rt_buffer *buffer)
{
	return (ProtobufCBinaryData){ buffer->size, buffer->data ?: (uint8_t *)"" };
}
