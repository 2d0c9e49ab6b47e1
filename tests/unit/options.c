// SPDX-License-Identifier: MIT
#include "user/protocol/options/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/base/address.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/providers.h"

#define SUITE "options"
#define DAY_MS 86400000ull

static struct ringtrace_options options;

static int set(const char *variable, const char *text)
{
	int err;

	options = (struct ringtrace_options){ 0 };
	setenv(variable, text, 1);
	err = rt_options_from_environment(&options, rt_options);
	unsetenv(variable);
	return err;
}

#define TAKES(variable, text, field, value)                            \
	do {                                                           \
		ck_assert_int_eq(set("RINGTRACE_" variable, text), 0); \
		ck_assert_uint_eq(options.field, value);               \
	} while (0)

TEST(what_people_type_is_understood)
{
	TAKES("BUFFER_MB", "10", buffer_mb, 10);
	TAKES("BUFFER_MB", " 10 mb\r\n", buffer_mb, 10);
	TAKES("BUFFER_MB", "1.5GiB", buffer_mb, 1536);
	TAKES("SAMPLE_HZ", "99Hz", sample_hz, 99);
	TAKES("SAMPLE_HZ", "2k", sample_hz, 2000);
	TAKES("SAMPLE_HZ", "Off", sample_hz, 0);
	TAKES("SAMPLE_HZ", "", sample_hz, 0);
	TAKES("DURATION", "2", duration_ms, 2000);
	TAKES("DURATION", "0.25s", duration_ms, 250);
	TAKES("DURATION", "500MS", duration_ms, 500);
	TAKES("DURATION", "5 min", duration_ms, 300000);
	TAKES("DURATION", "1h 30m", duration_ms, 5400000);
	TAKES("DURATION", "1H30M", duration_ms, 5400000);
	TAKES("DURATION", "1m30", duration_ms, 90000);
	TAKES("DURATION", "1w", duration_ms, 7 * DAY_MS);
	TAKES("DURATION", "6mo", duration_ms, 365 * DAY_MS / 2);
	TAKES("DURATION", "1y 2 Weeks", duration_ms, 379 * DAY_MS);
	TAKES("DURATION", "01:30:00", duration_ms, 5400000);
	TAKES("ROTATE", "5m", rotate_ms, 300000);
	TAKES("ROTATE", "5M", rotate_bytes, 5 << 20);
	TAKES("ROTATE", "1h,100MB", rotate_bytes, 100 << 20);
	TAKES("ROTATE", "1h30M", rotate_ms, 5400000);
	TAKES("KEEP", "1.5GB", keep_bytes, 1536 << 20);
	TAKES("KEEP", "0.125GB", keep_bytes, 128 << 20);
	TAKES("KEEP", "24,2GB", keep_count, 24);
	TAKES("KEEP", "24,2GB", keep_bytes, 2ull << 30);
	TAKES("KEEP", "5GB,1", keep_count, 1);
	TAKES("KEEP", "1, 5GB", keep_count, 1);
	TAKES("KEEP", "3,1.5GB", keep_count, 3);
	TAKES("DURATION", "01:02:03:04", duration_ms, 93784000);
	TAKES("UNWIND", " FP\r\n", unwind, RINGTRACE_UNWIND_FP);
	TAKES("OFF_CPU", "Yes", off_cpu, 1);
	TAKES("OFF_CPU", "0", off_cpu, 0);
	TAKES("ON_FULL", "WAIT", on_full, RINGTRACE_ON_FULL_WAIT);
	ck_assert_uint_eq(rt_options_wait_ms(&options), 1000);
	TAKES("ON_FULL", "wait: 200ms", wait_ms, 200);
	TAKES("ON_FULL", "Drop", on_full, RINGTRACE_ON_FULL_DROP);
	ck_assert_uint_eq(rt_options_wait_ms(&options), 0);
}

TEST(wrong_values_are_refused)
{
	static const char *const wrong[][2] = {
		{ "RINGTRACE_BUFFER_MB", "0" },
		{ "RINGTRACE_BUFFER_MB", "-1" },
		{ "RINGTRACE_BUFFER_MB", "65GB" },
		{ "RINGTRACE_BUFFER_MB", "10 apples" },
		{ "RINGTRACE_SAMPLE_HZ", "0.5" },
		{ "RINGTRACE_SAMPLE_HZ", "100001" },
		{ "RINGTRACE_DURATION", "0" },
		{ "RINGTRACE_DURATION", "1:2:3:4:5" },
		{ "RINGTRACE_DURATION", "1.2.3" },
		{ "RINGTRACE_DURATION", "99999999999999999999999d" },
		{ "RINGTRACE_ON_FULL", "block" },
		{ "RINGTRACE_ON_FULL", "drop:1s" },
		{ "RINGTRACE_PROVIDERS", "A:xyz" },
		{ "RINGTRACE_PROVIDERS", "A:1:loud" },
		{ "RINGTRACE_PROVIDERS", ":1:4" },
		{ "RINGTRACE_PROVIDERS", "A:0x1ffffffffffffffff" },
		{ "RINGTRACE_OUTPUT", "tcp://host" },
	};

	for (size_t i = 0; i < sizeof(wrong) / sizeof(*wrong); i++)
		ck_assert_msg(set(wrong[i][0], wrong[i][1]) == -EINVAL, "%s", wrong[i][1]);
}

TEST(what_has_two_readings_is_refused)
{
	static const char *const ambiguous[][12] = {
		{ "RINGTRACE_DURATION", "6M", "6 M", "1y6m", "1w2M", "1h30", "1d12", "01:30",
		  "1,5h" },
		{ "RINGTRACE_ROTATE", "100", "1,5GB", "1,5h", "1.000MB", "01:00", "1h,2h" },
		{ "RINGTRACE_FLIGHT", "64", "1,5GB", "1.500KB" },
		{ "RINGTRACE_KEEP", "1,5GB", "2,25GB", "10,5GB", "12,500MB", "1,500", "1.000",
		  "1.000MB", "30m", "6M", "1GB,2GB", "7d" },
		{ "RINGTRACE_BUFFER_MB", "1.024", "1,5GB" },
		{ "RINGTRACE_SAMPLE_HZ", "1.000", "1,000" },
		{ "RINGTRACE_ALLOC", "4.096", "1,5MB" },
		{ "RINGTRACE_TRIGGER", "a>50", "a>6M", "a>1,5s" },
		{ "RINGTRACE_PROVIDERS", "Ringtrace-Allocations:every=1.000KB" },
	};

	for (size_t i = 0; i < sizeof(ambiguous) / sizeof(*ambiguous); i++)
		for (size_t j = 1; j < 12 && ambiguous[i][j]; j++)
			ck_assert_msg(set(ambiguous[i][0], ambiguous[i][j]) == -EINVAL, "%s=%s",
				      ambiguous[i][0], ambiguous[i][j]);
}

TEST(a_size_in_m_that_is_no_plausible_time_is_kept)
{
	ck_assert_int_eq(set("RINGTRACE_KEEP", "500M"), 0);
	ck_assert_uint_eq(options.keep_bytes, 500 << 20);
}

TEST(an_age_that_deletes_is_spelled_out)
{
	static const char *const ambiguous[] = { "7", "6m", "6M", "1.000d", "1:30", "1h30" };
	uint64_t ms;

	for (size_t i = 0; i < sizeof(ambiguous) / sizeof(*ambiguous); i++)
		ck_assert_msg(!rt_strview_age(rt_strview(ambiguous[i]), &ms), "%s", ambiguous[i]);
	ck_assert(rt_strview_age(rt_strview("6min"), &ms) && ms == 360000);
	ck_assert(rt_strview_age(rt_strview("1h30m"), &ms) && ms == 5400000);
	ck_assert(rt_strview_age(rt_strview("12mo"), &ms) && ms == 365 * DAY_MS);
}

TEST(providers_choose_by_name_keywords_and_level)
{
	const char *list = " acme-* : 0x6 : Warning , Other:::a=\"x,y\";b=2, *-db:0:1";

	ck_assert_ptr_null(rt_providers_check(list));
	ck_assert(rt_providers_take(list, "Acme-Shop", RINGTRACE_WARNING, 0x2));
	ck_assert(rt_providers_take(list, "Acme-Shop", RINGTRACE_ERROR, 0));
	ck_assert(!rt_providers_take(list, "Acme-Shop", RINGTRACE_INFO, 0x2));
	ck_assert(!rt_providers_take(list, "Acme-Shop", RINGTRACE_ERROR, 0x9));
	ck_assert(rt_providers_take(list, "Acme-DB", RINGTRACE_CRITICAL, 0x9));
	ck_assert(rt_providers_take(list, "other", RINGTRACE_VERBOSE, 0x10));
	ck_assert(!rt_providers_take(list, "Others", RINGTRACE_ALWAYS, 0));
	ck_assert(!rt_providers_take(list, "Acme", RINGTRACE_ALWAYS, 0));
	ck_assert(rt_providers_take("A:1,", "A", RINGTRACE_VERBOSE, 1));
	ck_assert(rt_providers_take(NULL, "A", RINGTRACE_VERBOSE, 1));
}

TEST(the_hooks_join_any_list_of_providers)
{
	static const char *const lists[] = { "A,", "A, ,B", "A:::size=5\"", "A:::size=5\",B" };
	static char longest[RT_MAX_PROVIDERS_SIZE];

	options = (struct ringtrace_options){ .alloc_bytes = 77 };
	for (size_t i = 0; i < sizeof(lists) / sizeof(*lists); i++) {
		char *joined;

		options.providers = lists[i];
		joined = rt_hooks_providers(&options);
		ck_assert_ptr_null(rt_providers_check(joined));
		ck_assert_uint_eq(rt_hooks_wanted(joined, RT_INTERPOSED).alloc_bytes, 77);
		ck_assert_int_eq(rt_providers_take(joined, "B", RINGTRACE_INFO, 0), i % 2);
		free(joined);
	}
	options.providers = memset(longest, 'A', sizeof(longest) - 1);
	ck_assert_ptr_nonnull(strstr(rt_options_conflict(&options, ""), "under 31 KB"));
}

TEST(the_options_struct_may_be_older_or_newer)
{
	struct {
		struct ringtrace_options known;
		uint64_t later;
	} given = { { .size = sizeof(given), .output = "a", .sample_hz = 9 }, 0 };

	ck_assert_int_eq(rt_options_import(&options, &given.known), 0);
	ck_assert_uint_eq(options.sample_hz, 9);
	given.later = 1;
	ck_assert_int_eq(rt_options_import(&options, &given.known), -E2BIG);
	given.known.size = offsetof(struct ringtrace_options, sample_hz);
	ck_assert_int_eq(rt_options_import(&options, &given.known), 0);
	ck_assert_str_eq(options.output, "a");
	ck_assert_uint_eq(options.sample_hz, 0);
	given.known.size = 0;
	ck_assert_int_eq(rt_options_import(&options, &given.known), -EINVAL);
}

TEST(fallbacks_are_named_in_any_order)
{
	setenv("RINGTRACE_DISABLE", "BPF, io_uring,,rseq", 1);
	ck_assert_int_eq(rt_disabled(), RT_BPF | RT_IO_URING | RT_RSEQ);
	setenv("RINGTRACE_DISABLE", "tsc,clock", 1);
	ck_assert_int_eq(rt_disabled(), -EINVAL);
}

TEST(names_hold_in_any_working_folder)
{
	static const char *const cases[][2] = {
		{ "a b ", "/proc/a b " },
		{ "rings\r", "/proc/rings" },
		{ "/a\r\n", "/a" },
		{ "-\r", "-" },
		{ " UNIX:a\r", "unix:/proc/a" },
		{ " unix:/a", "unix:/a" },
		{ "unix:@a", "unix:@a" },
		{ "tcp://a:1", "tcp://a:1" },
	};

	ck_assert_int_eq(chdir("/proc"), 0);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		char *name = rt_absolute(cases[i][0]);

		ck_assert_str_eq(name, cases[i][1]);
		free(name);
	}
}
