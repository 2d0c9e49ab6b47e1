// SPDX-License-Identifier: MIT
/* Text for people: untrusted strings, counts and sizes. */
#include <inttypes.h>
#include <stdbool.h>

#include "user/cli/cli.h"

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

static void put_escaped(FILE *out, const char *text, bool json)
{
	const uint8_t *plain = (const uint8_t *)text, *at = plain;

	while (*at) {
		uint32_t code;
		size_t size = decode(at, &code);

		if (size && !is_control(code)) {
			at += size;
			continue;
		}
		fwrite(plain, 1, at - plain, out);
		if (json || size > 1)
			fprintf(out, "\\u%04x", size ? code : 0xfffd);
		else
			fprintf(out, "\\x%02x", *at);
		plain = at += size ?: 1;
	}
	fwrite(plain, 1, at - plain, out);
}

void cli_put_text(FILE *out, const char *text)
{
	put_escaped(out, text, false);
}

void cli_put_json_text(FILE *out, const char *json)
{
	put_escaped(out, json, true);
}

const char *cli_format_count(char text[32], uint64_t count)
{
	char *at = text + 31;

	*at = '\0';
	for (int digits = 0; count || !digits; digits++, count /= 10) {
		if (digits && digits % 3 == 0)
			*--at = ',';
		*--at = (char)('0' + count % 10);
	}
	return at;
}

const char *cli_format_size(char text[32], uint64_t bytes)
{
	int power = (63 - __builtin_clzll(bytes | 1)) / 10;

	if (power)
		snprintf(text, 32, "%.1f %cB", (double)bytes / (double)(1ull << 10 * power),
			 " KMGTPE"[power]);
	else
		snprintf(text, 32, "%" PRIu64 " bytes", bytes);
	return text;
}
