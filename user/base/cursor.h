/* SPDX-License-Identifier: MIT */
/* Takes values from untrusted bytes. Takes past the end give zeros; check @failed afterwards. */
#pragma once

#include <string.h>

#include "user/base/buffer.h"

struct rt_cursor {
	const uint8_t *at;
	const uint8_t *end;
	bool failed;
};

static inline struct rt_cursor rt_cursor(const void *data, size_t size)
{
	return (struct rt_cursor){ data, (const uint8_t *)data + size, false };
}

static inline size_t rt_cursor_left(const struct rt_cursor *in)
{
	return in->end - in->at;
}

static inline void rt_cursor_fail(struct rt_cursor *in)
{
	in->at = in->end;
	in->failed = true;
}

/* The next @size bytes, as a cursor of their own. */
static inline struct rt_cursor rt_take(struct rt_cursor *in, uint64_t size)
{
	if (size > rt_cursor_left(in)) {
		rt_cursor_fail(in);
		return *in;
	}
	in->at += size;
	return (struct rt_cursor){ in->at - size, in->at, in->failed };
}

static inline uint64_t rt_take_uint(struct rt_cursor *in, size_t width)
{
	uint64_t value = 0;

	if (width > rt_cursor_left(in)) {
		rt_cursor_fail(in);
		return 0;
	}
	memcpy(&value, in->at, width);
	in->at += width;
	return value;
}

static inline uint64_t rt_take_varuint(struct rt_cursor *in)
{
	uint64_t value = 0;

	if (__builtin_expect(in->at < in->end && *in->at < 0x80, 1))
		return *in->at++;
	for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
		uint8_t byte = *in->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	rt_cursor_fail(in);
	return 0;
}

/* Whether any of the four UTF-16 units at @at is NUL. */
static inline bool rt_has_nul_unit(const uint8_t *at)
{
	uint64_t units;

	memcpy(&units, at, sizeof(units));
	return (units - 0x0001000100010001) & ~units & 0x8000800080008000;
}

/* UTF-16 units up to a NUL, which is taken too. */
static inline struct rt_cursor rt_take_utf16(struct rt_cursor *in)
{
	const uint8_t *start = in->at, *at = start;

	while (in->end - at >= 8 && !rt_has_nul_unit(at))
		at += 8;
	while (in->end - at >= 2 && (at[0] | at[1]))
		at += 2;
	rt_take(in, at - start + 2);
	return rt_cursor(start, in->failed ? 0 : at - start);
}

/* Bytes after their count as a u16. */
static inline struct rt_cursor rt_take_sized(struct rt_cursor *in)
{
	return rt_take(in, rt_take_uint(in, 2));
}

/* Bytes after their count as a varuint. */
static inline struct rt_cursor rt_take_string(struct rt_cursor *in)
{
	return rt_take(in, rt_take_varuint(in));
}
