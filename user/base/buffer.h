/* SPDX-License-Identifier: MIT */
/* A growing byte string. A zeroed one is empty. Puts do not fail; check @failed at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rt_buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed; /* memory ran out, and a put was left out */
};

/* Makes room for @size more bytes, so that putting them cannot fail. Leaves @failed alone. */
bool rt_buffer_reserve(struct rt_buffer *buffer, size_t size);
void rt_buffer_free(struct rt_buffer *buffer);

void rt_put(struct rt_buffer *buffer, const void *data, size_t size);
/* The low @width bytes of @value. */
void rt_put_uint(struct rt_buffer *buffer, uint64_t value, size_t width);
void rt_put_varuint(struct rt_buffer *buffer, uint64_t value);
/* A varuint length, then the bytes. */
void rt_put_string(struct rt_buffer *buffer, const char *text);

/* Whatever is put between these two is preceded by its size, as a u16. */
size_t rt_begin_sized(struct rt_buffer *buffer);
void rt_end_sized(struct rt_buffer *buffer, size_t begin);

/* Appends @size bytes for the caller to fill. NULL if memory ran out. */
static inline void *rt_buffer_extend(struct rt_buffer *buffer, size_t size)
{
	if ((!buffer->data || size > buffer->capacity - buffer->size) &&
	    !rt_buffer_reserve(buffer, size)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->size += size;
	return buffer->data + buffer->size - size;
}

static inline void rt_buffer_clear(struct rt_buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

#define RT_MAX_VARUINT 10

static inline uint8_t *rt_encode_varuint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}
