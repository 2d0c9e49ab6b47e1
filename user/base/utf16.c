// SPDX-License-Identifier: MIT
#include "user/base/utf16.h"

#include <string.h>

#define REPLACEMENT 0xfffd

static uint8_t *put_unit(uint8_t *out, uint16_t unit)
{
	return mempcpy(out, &unit, sizeof(unit));
}

/* Takes one character, or the longest start of one, as the Unicode standard advises. */
static uint32_t take_character(const uint8_t **text, const uint8_t *end)
{
	uint32_t lead = *(*text)++, more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : 1;
	uint32_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
	uint32_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
	uint32_t character = lead & 0x3f >> more;

	if (lead < 0xc2 || lead > 0xf4)
		return lead && lead < 0x80 ? lead : REPLACEMENT;
	for (; more; more--, ++*text, low = 0x80, high = 0xbf) {
		uint32_t next = *text < end ? **text : 0;

		if (next < low || next > high)
			return REPLACEMENT;
		character = character << 6 | (next & 0x3f);
	}
	return character;
}

/* Widens eight bytes if they are all ASCII and none is NUL. */
static int widen_ascii(uint8_t *out, const uint8_t *text)
{
	typedef uint8_t narrow __attribute__((vector_size(8)));
	typedef uint16_t wide __attribute__((vector_size(16)));
	uint64_t word;
	wide units;

	memcpy(&word, text, sizeof(word));
	units = __builtin_convertvector((narrow)word, wide);
	memcpy(out, &units, sizeof(units));
	return !((word | (word - 0x0101010101010101)) & 0x8080808080808080);
}

uint8_t *rt_utf16_from_utf8(uint8_t *out, const uint8_t *text, size_t size)
{
	const uint8_t *end = text + size;

	while (text < end) {
		uint32_t character;

		if (end - text >= 8 && widen_ascii(out, text)) {
			text += 8;
			out += 16;
			continue;
		}
		character = *text;
		if (character - 1 < 0x7f) {
			text++;
			out = put_unit(out, character);
			continue;
		}
		character = take_character(&text, end);
		if (character > 0xffff) {
			out = put_unit(out, 0xd7c0 + (character >> 10));
			character = 0xdc00 | (character & 0x3ff);
		}
		out = put_unit(out, character);
	}
	return put_unit(out, 0);
}

/* Takes four units at a time, while they are ASCII and none is NUL. */
static inline uint8_t *narrow_ascii(uint8_t *to, struct rt_cursor *in)
{
	for (uint64_t units; rt_cursor_left(in) >= sizeof(units);
	     in->at += sizeof(units), to += 4) {
		memcpy(&units, in->at, sizeof(units));
		if ((units | (units - 0x0001000100010001)) & 0xff80ff80ff80ff80)
			break;
		units = (units | units >> 8) & 0x0000ffff0000ffff;
		units |= units >> 16;
		memcpy(to, &units, 4);
	}
	return to;
}

static inline uint32_t take_utf16_character(struct rt_cursor *units)
{
	uint32_t code = rt_take_uint(units, 2), low;
	struct rt_cursor after = *units;

	if (code >> 11 != 0x1b)
		return code;
	low = rt_take_uint(&after, 2);
	if (code >> 10 != 0x36 || low >> 10 != 0x37)
		return REPLACEMENT;
	*units = after;
	return 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
}

void rt_put_utf8_from_utf16(struct rt_buffer *out, struct rt_cursor units)
{
	uint8_t *to = rt_buffer_extend(out, 2 * rt_cursor_left(&units));

	if (!to)
		return;
	for (to = narrow_ascii(to, &units); rt_cursor_left(&units); to = narrow_ascii(to, &units))
		to = rt_encode_utf8(to, take_utf16_character(&units));
	out->size = to - out->data;
}

const uint8_t *rt_narrow_string(struct rt_buffer *text, const uint8_t *at, const uint8_t *end)
{
	struct rt_cursor in = { at, end, false };
	uint32_t code;
	uint8_t *to;

	rt_buffer_clear(text);
	if (text->capacity <= 2 * rt_cursor_left(&in) &&
	    !rt_buffer_extend(text, 2 * rt_cursor_left(&in) + 1))
		return NULL;
	to = text->data;
	do {
		to = narrow_ascii(to, &in);
		code = take_utf16_character(&in);
		to = rt_encode_utf8(to, code);
	} while (code);
	return in.failed ? NULL : in.at;
}
