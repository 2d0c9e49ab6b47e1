// SPDX-License-Identifier: MIT
#include "user/trace/model/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

char *rt_digits(char *end, uint64_t number)
{
	/* Two digits at a time, as each step waits for the division before it. */
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";

	for (; number >= 100; number /= 100)
		memcpy(end -= 2, pairs + number % 100 * 2, 2);
	if (number >= 10)
		return memcpy(end - 2, pairs + number * 2, 2);
	*--end = (char)('0' + number);
	return end;
}

void rt_put_number(FILE *out, uint64_t number)
{
	char text[20], *end = text + sizeof(text);

	for (char *at = rt_digits(end, number); at < end; at++)
		putc_unlocked(*at, out);
}

/* With those that break a line or reorder it. */
static bool is_control(ucs4_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

/* Writes the character at @text, as an escape if need be. Returns its size. */
static __attribute__((noinline)) size_t put_unusual(FILE *out, const char *text, size_t left,
						    bool json)
{
	ucs4_t code;
	int size = u8_mbtoucr(&code, (const uint8_t *)text, left);

	if (size > 0 && !is_control(code))
		fwrite_unlocked(text, 1, size, out);
	else if (json || size > 1)
		fprintf(out, "\\u%04x", size > 0 ? code : 0xfffd);
	else
		fprintf(out, "\\x%02x", (uint8_t)*text);
	return size > 0 ? size : 1;
}

static bool is_usual(char byte)
{
	return byte >= ' ' && byte <= '~';
}

static void put_escaped(FILE *out, const char *text, const char *end, bool json)
{
	while (text < end) {
		if (is_usual(*text))
			putc_unlocked(*text++, out);
		else
			text += put_unusual(out, text, end - text, json);
	}
}

void rt_put_text(FILE *out, const char *text)
{
	put_escaped(out, text, text + strlen(text), false);
}

void rt_put_line(FILE *out, const char *format, ...)
{
	va_list arguments;
	char *line;

	va_start(arguments, format);
	line = vasprintf(&line, format, arguments) < 0 ? NULL : line;
	va_end(arguments);
	rt_put_text(out, line ?: "[out of memory]");
	putc_unlocked('\n', out);
	free(line);
}

void rt_put_json_text(void *out, const char *json, size_t size)
{
	if (size == 1 && is_usual(*json)) /* as most parts are */
		putc_unlocked(*json, out);
	else
		put_escaped(out, json, json + size, true);
}
