// SPDX-License-Identifier: MIT
#include "user/trace/export/protobuf.h"

#include <string.h>
#include <unistr.h>

char *rt_protobuf_text(struct rt_buffer *scratch, const char *text)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text) + 1;
	const uint8_t *bad = u8_check(at, end - at);

	if (!bad)
		return (char *)text;
	for (scratch->size = 0; bad; at = bad + 1, bad = u8_check(at, end - at)) {
		rt_put(scratch, at, bad - at);
		rt_put(scratch, "\ufffd", 3);
	}
	rt_put(scratch, at, end - at);
	return scratch->failed ? "" : (char *)scratch->data;
}

void rt_protobuf_put(struct rt_buffer *out, const ProtobufCMessage *message)
{
	uint8_t *at = rt_buffer_extend(out, protobuf_c_message_get_packed_size(message));

	if (at)
		protobuf_c_message_pack(message, at);
}
