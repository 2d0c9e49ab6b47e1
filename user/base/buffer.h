/* SPDX-License-Identifier: MIT */
/* A growing byte string. A zeroed one is empty. Puts do not fail; check @failed at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nt_buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed; /* memory ran out, and a put was left out */
};

/* Walks a buffer that holds an array of @type. */
#define nt_for_each(type, item, buffer)          \
	for (type *item = (type *)(buffer).data; \
	     (item) && (uint8_t *)(item) != (buffer).data + (buffer).size; (item)++)

/* Appends @size bytes for the caller to fill. NULL if memory ran out. */
void *nt_buffer_extend(struct nt_buffer *buffer, size_t size);
/* Makes room for @size more bytes, so that putting them cannot fail. Leaves @failed alone. */
bool nt_buffer_reserve(struct nt_buffer *buffer, size_t size);
void nt_buffer_free(struct nt_buffer *buffer);

void nt_put(struct nt_buffer *buffer, const void *data, size_t size);
/* The low @width bytes of @value. */
void nt_put_uint(struct nt_buffer *buffer, uint64_t value, size_t width);
void nt_put_varuint(struct nt_buffer *buffer, uint64_t value);
/* A varuint length, then the bytes. */
void nt_put_string(struct nt_buffer *buffer, const char *text);

/* Whatever is put between these two is preceded by its size, as a u16. */
size_t nt_begin_sized(struct nt_buffer *buffer);
void nt_end_sized(struct nt_buffer *buffer, size_t begin);

static inline void nt_buffer_clear(struct nt_buffer *buffer)
{
	buffer->size = 0;
	buffer->failed = false;
}

#define NT_MAX_VARUINT 10

static inline uint8_t *nt_encode_varuint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}
