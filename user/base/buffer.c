// SPDX-License-Identifier: MIT
#include "user/base/buffer.h"

#include <stdlib.h>
#include <string.h>

static bool grow(struct nt_buffer *buffer, size_t size)
{
	size_t capacity = 2 * buffer->capacity + size + 64;
	uint8_t *data = realloc(buffer->data, capacity);

	if (data) {
		buffer->data = data;
		buffer->capacity = capacity;
	}
	return data;
}

bool nt_buffer_reserve(struct nt_buffer *buffer, size_t size)
{
	return (buffer->data && size <= buffer->capacity - buffer->size) || grow(buffer, size);
}

void *nt_buffer_extend(struct nt_buffer *buffer, size_t size)
{
	if (!nt_buffer_reserve(buffer, size)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

void nt_buffer_free(struct nt_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct nt_buffer){ 0 };
}

void nt_put(struct nt_buffer *buffer, const void *data, size_t size)
{
	void *at = nt_buffer_extend(buffer, size);

	if (at && size)
		memcpy(at, data, size);
}

void nt_put_uint(struct nt_buffer *buffer, uint64_t value, size_t width)
{
	nt_put(buffer, &value, width);
}

void nt_put_varuint(struct nt_buffer *buffer, uint64_t value)
{
	uint8_t bytes[NT_MAX_VARUINT];

	nt_put(buffer, bytes, nt_encode_varuint(bytes, value) - bytes);
}

void nt_put_string(struct nt_buffer *buffer, const char *text)
{
	size_t length = strlen(text);

	nt_put_varuint(buffer, length);
	nt_put(buffer, text, length);
}

size_t nt_begin_sized(struct nt_buffer *buffer)
{
	nt_put_uint(buffer, 0, sizeof(uint16_t));
	return buffer->size;
}

void nt_end_sized(struct nt_buffer *buffer, size_t begin)
{
	uint16_t size = buffer->size - begin;

	if (buffer->size - begin > UINT16_MAX)
		buffer->failed = true;
	if (!buffer->failed)
		memcpy(buffer->data + begin - sizeof(size), &size, sizeof(size));
}
