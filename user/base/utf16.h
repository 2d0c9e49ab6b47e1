/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Writes @size bytes of UTF-8 as NetTrace's string, UTF-16LE and a NUL: the only type whose
 * non-ASCII text TraceEvent shows rightly. What is not UTF-8, and a NUL, become U+FFFD. Takes at
 * most 2 * (@size + 1) bytes, and returns their end.
 *
 * iconv() would load a module from disk, inside a process that may be sandboxed or just forked.
 */
uint8_t *rt_utf16_from_utf8(uint8_t *out, const uint8_t *text, size_t size);
