// SPDX-License-Identifier: MIT
/*
 * Uses all that version 0.1.0 has. Do not edit: it stands for programs that are already built.
 * With an argument it starts a session of its own, into that file.
 */
#include <assert.h>
#include <errno.h>
#include <ringtrace.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

RINGTRACE_PROVIDER(old, "Compat");
RINGTRACE_EVENT(old, begin, 0, RINGTRACE_INFO | RINGTRACE_START, 0);
RINGTRACE_EVENT(old, numbers, 1, RINGTRACE_INFO, 0x1, (i8, a), (i16, b), (i32, c), (i64, d),
		(u8, e), (u16, f), (u32, g), (u64, h), (f32, x), (f64, y), (bool, yes), (ptr, at));
RINGTRACE_EVENT(old, text, 2, RINGTRACE_WARNING | RINGTRACE_STACK, 0x2, (str, name), (guid, id));
RINGTRACE_EVENT(old, arrays, 3, RINGTRACE_VERBOSE, 0x4, (bytes, raw), (i8_array, a), (i16_array, b),
		(i32_array, c), (i64_array, d), (u8_array, e), (u16_array, f), (u32_array, g),
		(u64_array, h), (f32_array, x), (f64_array, y));
RINGTRACE_EVENT(old, blob, 4, RINGTRACE_INFO, 0x1, (bytes, raw));
RINGTRACE_EVENT(old, end, 5, RINGTRACE_INFO | RINGTRACE_STOP, 0);

#define PAIR(type, a, b) (const type[]){ a, b }, 2
/* What follows a struct in memory: a library whose struct is longer must not read or write it. */
#define FENCE 0xa5

static __attribute__((noinline)) void spin(void)
{
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
}

/* Five events are kept, and three are lost. */
static __attribute__((noinline)) void emit_all(void)
{
	static const char too_long[RINGTRACE_MAX_PAYLOAD];

	assert(ringtrace_enabled(old, numbers));
	ringtrace_emit(old, begin);
	ringtrace_emit(old, numbers, INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, UINT8_MAX,
		       UINT16_MAX, UINT32_MAX, UINT64_MAX, 1.5f, -0.25, true, (void *)0x1234);
	ringtrace_emit(old, text, "Zoë 東京 🦀", "0123456789abcdef");
	for (int i = 0; i < 3; i++)
		ringtrace_emit(old, blob, too_long, sizeof(too_long));
	ringtrace_emit(old, arrays, "\x00\xff", 2, PAIR(int8_t, -1, 1), PAIR(int16_t, -2, 2),
		       PAIR(int32_t, -3, 3), PAIR(int64_t, -4, 4), PAIR(uint8_t, 5, 6),
		       PAIR(uint16_t, 7, 8), PAIR(uint32_t, 9, 10), PAIR(uint64_t, 11, 12),
		       PAIR(float, 0.5f, -1.5f), PAIR(double, 0.25, -2.5));
	spin();
	ringtrace_emit(old, end);
}

static void count_errors(void *errors, int level, const char *message)
{
	*(int *)errors += level == RINGTRACE_ERROR && *message;
}

static void own_session(const char *output)
{
	struct ringtrace_options options[4];
	struct ringtrace_stats stats[2];
	struct ringtrace_session *session;
	static int errors;
	int err;

	memset(options, FENCE, sizeof(options));
	memset(stats, FENCE, sizeof(stats));
	stats->size = sizeof(*stats);
	*options = (struct ringtrace_options){ .size = sizeof(*options),
					       .output = output,
					       .providers = "Compat",
					       .buffer_mb = UINT32_MAX,
					       .on_full = RINGTRACE_ON_FULL_WAIT,
					       .wait_ms = 5000,
					       .duration_ms = 600000,
					       .unwind = RINGTRACE_UNWIND_FP };
	ringtrace_set_log(count_errors, &errors);
	err = ringtrace_session_start(options, &session);
	assert(err == -EINVAL && errors == 1 && !ringtrace_enabled(old, numbers));

	options->buffer_mb = 0;
	err = ringtrace_session_start(options, &session);
	assert(!err);
	emit_all();
	err = ringtrace_session_stop(session, stats);
	assert(!err && stats->size == sizeof(*stats) && *(unsigned char *)&stats[1] == FENCE);
	printf("%ju %ju %ju %ju\n", (uintmax_t)stats->events, (uintmax_t)stats->samples,
	       (uintmax_t)stats->lost, (uintmax_t)stats->bytes);
}

int main(int argc, char **argv)
{
	assert(*ringtrace_version());
	if (argc > 1) {
		own_session(argv[1]);
		return 0;
	}
	if (ringtrace_init(NULL))
		return 1;
	emit_all();
	ringtrace_flush();
	return ringtrace_shutdown() != 0;
}
