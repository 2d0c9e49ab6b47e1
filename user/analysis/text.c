// SPDX-License-Identifier: MIT
#include "user/analysis/text.h"

#include <string.h>

#define TENS(n) #n "0" #n "1" #n "2" #n "3" #n "4" #n "5" #n "6" #n "7" #n "8" #n "9"

enum style {
	TEXT,
	JSON_STRING,
	JSON_TEXT
};

/* The size of the UTF-8 character at @text, or 0 if it is not one. */
static size_t decode(const uint8_t *text, uint32_t *code)
{
	static const uint32_t least[] = { [2] = 0x80, 0x800, 0x10000 };
	size_t size = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;

	*code = *text;
	if (*text < 0x80)
		return 1;
	if (*text < 0xc0 || *text >= 0xf8)
		return 0;
	*code &= 0x7f >> size;
	for (size_t i = 1; i < size; i++) {
		if (text[i] >> 6 != 2)
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	return *code >= least[size] && *code <= 0x10ffff && *code >> 11 != 0x1b ? size : 0;
}

/* With those that break a line or reorder it. */
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* Writes the character at @text, as an escape if need be. Returns its size. */
static size_t put_unusual(FILE *out, const uint8_t *text, enum style style)
{
	static const char letters[] = {
		['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'
	};
	uint32_t code;
	size_t size = decode(text, &code);

	if (style == JSON_STRING && *text < sizeof(letters) && letters[*text])
		fprintf(out, "\\%c", letters[*text]);
	else if (size && !is_control(code))
		fwrite_unlocked(text, 1, size, out);
	else if (style != TEXT || size > 1)
		fprintf(out, "\\u%04x", size ? code : 0xfffd);
	else
		fprintf(out, "\\x%02x", *text);
	return size ?: 1;
}

static void put_escaped(FILE *out, const char *text, enum style style)
{
	for (const uint8_t *at = (const uint8_t *)text; *at;) {
		if (*at >= ' ' && *at < 0x7f && *at != '"' && *at != '\\')
			putc_unlocked(*at++, out);
		else
			at += put_unusual(out, at, style);
	}
}

void rt_put_text(FILE *out, const char *text)
{
	put_escaped(out, text, TEXT);
}

void rt_put_json_string(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	put_escaped(out, text, JSON_STRING);
	putc_unlocked('"', out);
}

void rt_put_json_text(FILE *out, const char *json)
{
	put_escaped(out, json, JSON_TEXT);
}

char *rt_digits(char *end, uint64_t number)
{
	static const char pairs[] =
		TENS(0) TENS(1) TENS(2) TENS(3) TENS(4) TENS(5) TENS(6) TENS(7) TENS(8) TENS(9);

	for (; number >= 100; number /= 100)
		memcpy(end -= 2, &pairs[2 * (number % 100)], 2);
	do
		*--end = (char)('0' + number % 10);
	while (number /= 10);
	return end;
}

void rt_put_unsigned(FILE *out, uint64_t number)
{
	char text[20], *end = text + sizeof(text), *start = rt_digits(end, number);

	fwrite_unlocked(start, 1, end - start, out);
}

void rt_put_signed(FILE *out, int64_t number)
{
	if (number < 0)
		putc_unlocked('-', out);
	rt_put_unsigned(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}
