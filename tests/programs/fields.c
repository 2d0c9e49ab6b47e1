// SPDX-License-Identifier: MIT
/* Emits every field type with known values, and payloads around the limit. Prints "pid tid". */
#include <math.h>
#include <ringtrace.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

RINGTRACE_PROVIDER(test, "Test-Fields");
RINGTRACE_PROVIDER(limits, "Test-Limits");

RINGTRACE_EVENT(test, empty, 0, RINGTRACE_CRITICAL, 0);
RINGTRACE_EVENT(test, numbers, 1, RINGTRACE_INFO, 0x1, (i8, a), (i16, b), (i32, c), (i64, d),
		(u8, e), (u16, f), (u32, g), (u64, h), (f32, x), (f64, y), (bool, yes), (bool, no),
		(ptr, where));
RINGTRACE_EVENT(test, text, 2, RINGTRACE_INFO, 0x2, (str, first), (u32, between), (str, second),
		(guid, id));
RINGTRACE_EVENT(test, arrays, 3, RINGTRACE_VERBOSE, 0x4, (bytes, raw), (i8_array, a),
		(i16_array, b), (i32_array, c), (i64_array, d), (u8_array, e), (u16_array, f),
		(u32_array, g), (u64_array, h), (f32_array, x), (f64_array, y));
RINGTRACE_EVENT(limits, words, 1, RINGTRACE_INFO, 0, (u16, n), (u32_array, values));
RINGTRACE_EVENT(limits, string, 2, RINGTRACE_INFO, 0, (str, value));
RINGTRACE_EVENT(limits, blob, 3, RINGTRACE_INFO, 0, (bytes, value));

#define PAIR(type, a, b) (const type[]){ a, b }, 2

static void emit_values(void)
{
	static const unsigned char id[16] = { 0x33, 0x22, 0x11, 0x00, 0x55, 0x44, 0x77, 0x66,
					      0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff };

	ringtrace_emit(test, empty);
	ringtrace_emit(test, numbers, INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, UINT8_MAX,
		       UINT16_MAX, UINT32_MAX, UINT64_MAX, 1.5f, -M_PI, true, false,
		       (void *)0x7fff12345678);
	ringtrace_emit(test, text, "Zoë 東京 🦀", 7, "plain ASCII, longer than sixteen bytes",
		       id);
	ringtrace_emit(test, text, NULL, 8, "bad \xff\xe2\x82 bytes", NULL);
	ringtrace_emit(test, arrays, "\x00\x01\xff", 3, PAIR(int8_t, -1, 1), PAIR(int16_t, -2, 2),
		       PAIR(int32_t, -3, 3), PAIR(int64_t, -4, 4), PAIR(uint8_t, 5, UINT8_MAX),
		       PAIR(uint16_t, 6, UINT16_MAX), PAIR(uint32_t, 7, UINT32_MAX),
		       PAIR(uint64_t, 8, UINT64_MAX), PAIR(float, 0.5f, -1.5f),
		       PAIR(double, 0.25, -1e300));
}

/* Of each kind, an empty one and the largest are kept. Seven others are lost. */
static void emit_limits(void)
{
	enum {
		HUGE_SIZE = 1 << 20,
		WORDS = (RINGTRACE_MAX_PAYLOAD - 4) / 4,
		LETTERS = RINGTRACE_MAX_PAYLOAD / 2 - 1
	};
	static uint32_t words[HUGE_SIZE / 4];
	static char letters[HUGE_SIZE];

	for (size_t i = 0; i < HUGE_SIZE / 4; i++)
		words[i] = i;
	memset(letters, 'x', HUGE_SIZE - 1);
	ringtrace_emit(limits, words, 1, NULL, 0);
	ringtrace_emit(limits, words, 2, words, WORDS + 1);
	ringtrace_emit(limits, words, 3, words, WORDS);
	ringtrace_emit(limits, words, 4, words, HUGE_SIZE / 4);
	ringtrace_emit(limits, words, 5, words, SIZE_MAX / 4 + 2);
	ringtrace_emit(limits, string, "");
	ringtrace_emit(limits, string, letters + HUGE_SIZE - 1 - (LETTERS + 1));
	ringtrace_emit(limits, string, letters + HUGE_SIZE - 1 - LETTERS);
	ringtrace_emit(limits, string, letters);
	ringtrace_emit(limits, blob, letters, 0);
	ringtrace_emit(limits, blob, letters, RINGTRACE_MAX_ELEMENTS + 1);
	ringtrace_emit(limits, blob, letters, RINGTRACE_MAX_ELEMENTS);
	ringtrace_emit(limits, blob, letters, HUGE_SIZE);
}

int main(void)
{
	if (ringtrace_init(NULL))
		return EXIT_FAILURE;
	emit_values();
	emit_limits();
	printf("%d %d\n", getpid(), gettid());
	return EXIT_SUCCESS;
}
