/* SPDX-License-Identifier: MIT */
/* Between UTF-8 and the UTF-16LE of NetTrace and the diagnostic protocol. */
#pragma once

#include "user/base/cursor.h"

/*
 * Writes @size bytes of UTF-8 as NetTrace's string, UTF-16LE and a NUL: the only type whose
 * non-ASCII text TraceEvent shows rightly. What is not UTF-8, and a NUL, become U+FFFD. Takes at
 * most 2 * (@size + 1) bytes, and returns their end.
 *
 * iconv() would load a module from disk, inside a process that may be sandboxed or just forked.
 */
uint8_t *rt_utf16_from_utf8(uint8_t *out, const uint8_t *text, size_t size);

/* Writes one code point, in 4 bytes at most, and returns their end. */
static inline uint8_t *rt_encode_utf8(uint8_t *to, uint32_t code)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	unsigned more;

	if (code < 0x80) {
		*to = code;
		return to + 1;
	}
	more = 1 + (code >= 0x800) + (code >= 0x10000);
	*to++ = leads[more] | code >> 6 * more;
	while (more--)
		*to++ = 0x80 | (code >> 6 * more & 0x3f);
	return to;
}

/* Appends @size bytes of UTF-16 as UTF-8, without a terminator. */
void rt_put_utf8_from_utf16(struct rt_buffer *out, struct rt_cursor units);

/* Makes @text the UTF-8 of the string at @at. Returns what follows its NUL, or NULL. */
const uint8_t *rt_narrow_string(struct rt_buffer *text, const uint8_t *at, const uint8_t *end);
