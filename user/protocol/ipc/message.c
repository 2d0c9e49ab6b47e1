// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/message.h"

#include <errno.h>
#include <sys/param.h>

int rt_ipc_parse(const void *bytes, size_t size, struct rt_ipc_message *message)
{
	struct rt_ipc_header header;

	if (size && memcmp(bytes, RT_IPC_MAGIC, MIN(size, sizeof(header.magic))) != 0)
		return -EPROTO;
	if (size < sizeof(header))
		return sizeof(header) - size;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header))
		return -EBADMSG;
	if (size < header.size)
		return header.size - size;
	message->command = header.set << 8 | header.id;
	message->payload = rt_cursor(bytes, header.size);
	rt_take(&message->payload, sizeof(header));
	return 0;
}

struct rt_cursor rt_ipc_take_string(struct rt_cursor *in)
{
	struct rt_cursor units = rt_take(in, 2 * rt_take_uint(in, 4)), rest = units;

	if (!rt_cursor_left(&units))
		return units;
	if (units.end[-1] || units.end[-2])
		rt_cursor_fail(in);
	for (units.end = units.at; rt_take_uint(&rest, 2);)
		units.end = rest.at;
	return units;
}

size_t rt_ipc_take_text(struct rt_cursor *in, struct rt_buffer *text)
{
	size_t start = text->size;

	rt_put_utf8_from_utf16(text, rt_ipc_take_string(in));
	rt_put_uint(text, 0, 1);
	return start;
}

void rt_ipc_begin(struct rt_buffer *out, enum rt_ipc_command command)
{
	struct rt_ipc_header header = { RT_IPC_MAGIC, .set = command >> 8, .id = command & 0xff };

	rt_buffer_clear(out);
	rt_put(out, &header, sizeof(header));
}

/* An empty string still has its NUL, as a count of 0 crashes Microsoft's client. */
void rt_ipc_put_string(struct rt_buffer *out, const char *utf8, size_t length)
{
	uint8_t *at = rt_buffer_extend(out, sizeof(uint32_t) + 2 * (length + 1)), *units, *end;
	uint32_t count;

	if (!at)
		return;
	units = at + sizeof(count);
	end = rt_utf16_from_utf8(units, (const uint8_t *)utf8, length);
	count = (end - units) / 2;
	memcpy(at, &count, sizeof(count));
	out->size = end - out->data;
}

int rt_ipc_end(struct rt_buffer *out)
{
	uint16_t size = out->size;

	if (out->failed)
		return -ENOMEM;
	if (out->size > RT_IPC_MAX_SIZE)
		return -EMSGSIZE;
	memcpy(out->data + offsetof(struct rt_ipc_header, size), &size, sizeof(size));
	return 0;
}
