// SPDX-License-Identifier: MIT
#include "user/base/utf16.h"

#include <iconv.h>
#include <string.h>
#include <uchar.h>

#include "nettrace/read/values.h"
#include "tests/unit/suite.h"

#define SUITE "text"

TEST(every_character_converts_as_iconv_does)
{
	static uint32_t characters[0x110000];
	static char utf8[4 * 0x110000], expected[4 * 0x110000];
	static uint8_t got[8 * 0x110000];
	const char *targets[] = { "UTF-8", "UTF-16LE" };
	size_t count = 0, sizes[2];
	struct rt_buffer back = { 0 };

	for (uint32_t character = 1; character < 0x110000; character++)
		if (character < 0xd800 || character > 0xdfff)
			characters[count++] = character;
	for (int i = 0; i < 2; i++) {
		iconv_t converter = iconv_open(targets[i], "UTF-32LE");
		char *in = (char *)characters, *out = i ? expected : utf8;
		size_t left = 4 * count, room = sizeof(utf8);

		ck_assert_uint_eq(iconv(converter, &in, &left, &out, &room), 0);
		sizes[i] = sizeof(utf8) - room;
		iconv_close(converter);
	}
	ck_assert_ptr_eq(rt_utf16_from_utf8(got, (uint8_t *)utf8, sizes[0]), got + sizes[1] + 2);
	ck_assert(!memcmp(got, expected, sizes[1] + 2));
	rt_put_utf8_from_utf16(&back, rt_cursor(got, sizes[1]));
	ck_assert_uint_eq(back.size, sizes[0]);
	ck_assert(!memcmp(back.data, utf8, back.size));
	rt_buffer_free(&back);
}

TEST(what_is_not_text_is_replaced)
{
	/* A cut character, an overlong one, a surrogate, a NUL, one past the last, a cut end. */
	static const char text[] = "a\xe2\x82z\xc0\xaf\xed\xa0\x80 1234\0 678\xf4\x90\xf0\x9f";
	static const char16_t expected[] =
		u"a\ufffdz\ufffd\ufffd\ufffd\ufffd\ufffd 1234\ufffd 678\ufffd\ufffd\ufffd";
	uint8_t got[2 * sizeof(text)];

	ck_assert_ptr_eq(rt_utf16_from_utf8(got, (const uint8_t *)text, sizeof(text) - 1),
			 got + sizeof(expected));
	ck_assert(!memcmp(got, expected, sizeof(expected)));
}
