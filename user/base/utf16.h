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

/* Appends @size bytes of UTF-16 as UTF-8, without a terminator. */
void rt_put_utf8_from_utf16(struct rt_buffer *out, struct rt_cursor units);

/* Makes @text the UTF-8 of the string at @at. Returns what follows its NUL, or NULL. */
const uint8_t *rt_narrow_string(struct rt_buffer *text, const uint8_t *at, const uint8_t *end);
