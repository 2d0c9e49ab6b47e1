/* SPDX-License-Identifier: MIT */
/* Reads DWARF's numbers. A read past the end gives 0 and sets @failed. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How a pointer is encoded: a format, and what it is relative to. */
#define RT_PE_FORMAT 0x0f
#define RT_PE_ULEB 0x01
#define RT_PE_SIGNED 0x08
#define RT_PE_SDATA4 0x0b
#define RT_PE_PCREL 0x10
#define RT_PE_DATAREL 0x30

struct rt_dwarf_cursor {
	const uint8_t *at, *end;
	uint64_t bias; /* a byte's address in the code's terms, less its address here */
	bool failed;
};

static inline uint64_t rt_dwarf_cursor_fail(struct rt_dwarf_cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
	return 0;
}

/* Splits off the next @size bytes. */
static inline struct rt_dwarf_cursor rt_dwarf_cursor_take(struct rt_dwarf_cursor *cursor,
							  uint64_t size)
{
	struct rt_dwarf_cursor part = *cursor;

	if (size > (size_t)(cursor->end - cursor->at)) {
		rt_dwarf_cursor_fail(cursor);
		return *cursor;
	}
	part.end = cursor->at += size;
	return part;
}

static inline uint64_t rt_dwarf_cursor_uint(struct rt_dwarf_cursor *cursor, size_t width)
{
	uint64_t value = 0;

	if (width > (size_t)(cursor->end - cursor->at))
		return rt_dwarf_cursor_fail(cursor);
	for (size_t i = 0; i < width; i++)
		value |= (uint64_t)*cursor->at++ << 8 * i;
	return value;
}

static inline uint64_t rt_dwarf_cursor_leb(struct rt_dwarf_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
		uint8_t byte = *cursor->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 ? value | ~(uint64_t)0x7f << shift : value;
	}
	return rt_dwarf_cursor_fail(cursor);
}

static inline uint64_t rt_dwarf_cursor_pointer(struct rt_dwarf_cursor *cursor, uint8_t encoding)
{
	static const uint8_t widths[8] = { 8, 0, 2, 4, 8 };
	uint64_t place = (uintptr_t)cursor->at + cursor->bias, width = widths[encoding & 7], value;

	if ((encoding & 7) == RT_PE_ULEB)
		value = rt_dwarf_cursor_leb(cursor, encoding & RT_PE_SIGNED);
	else if (width)
		value = rt_dwarf_cursor_uint(cursor, width);
	else
		return rt_dwarf_cursor_fail(cursor);
	if (width && encoding & RT_PE_SIGNED && value >> (8 * width - 1))
		value |= ~(uint64_t)0 << (8 * width - 1);
	if ((encoding & ~RT_PE_FORMAT) == RT_PE_PCREL)
		return place + value;
	return encoding & ~RT_PE_FORMAT ? rt_dwarf_cursor_fail(cursor) : value;
}
