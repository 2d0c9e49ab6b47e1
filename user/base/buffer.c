// SPDX-License-Identifier: MIT
#include "user/base/buffer.h"

#include <stdlib.h>
#include <string.h>

bool rt_buffer_reserve(struct rt_buffer *buffer, size_t size)
{
	size_t capacity = 2 * buffer->capacity + size + 64;
	uint8_t *data;

	if (buffer->data && size <= buffer->capacity - buffer->size)
		return true;
	data = realloc(buffer->data, capacity);
	if (data) {
		buffer->data = data;
		buffer->capacity = capacity;
	}
	return data;
}

void rt_buffer_free(struct rt_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct rt_buffer){ 0 };
}

void rt_put(struct rt_buffer *buffer, const void *data, size_t size)
{
	void *at = rt_buffer_extend(buffer, size);

	if (at && size)
		memcpy(at, data, size);
}

void rt_put_uint(struct rt_buffer *buffer, uint64_t value, size_t width)
{
	rt_put(buffer, &value, width);
}

void rt_put_varuint(struct rt_buffer *buffer, uint64_t value)
{
	uint8_t bytes[RT_MAX_VARUINT];

	rt_put(buffer, bytes, rt_encode_varuint(bytes, value) - bytes);
}

void rt_put_string(struct rt_buffer *buffer, const char *text)
{
	size_t length = strlen(text);

	rt_put_varuint(buffer, length);
	rt_put(buffer, text, length);
}

size_t rt_begin_sized(struct rt_buffer *buffer)
{
	rt_put_uint(buffer, 0, sizeof(uint16_t));
	return buffer->size;
}

void rt_end_sized(struct rt_buffer *buffer, size_t begin)
{
	uint16_t size = buffer->size - begin;

	if (buffer->size - begin > UINT16_MAX)
		buffer->failed = true;
	if (!buffer->failed)
		memcpy(buffer->data + begin - sizeof(size), &size, sizeof(size));
}
