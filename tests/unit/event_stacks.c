// SPDX-License-Identifier: MIT
#define SUITE "event_stacks"

#include "user/session/sources/event_stacks.h"
#include "tests/unit/suite.h"
#include "user/include/ringtrace.h"
#include "user/protocol/options/providers.h"

TEST(a_providers_arguments_turn_stacks_on_and_off)
{
	const char *list =
		"*:::a=1; Stacks = 1 ,Quiet:stacks=off,Some:0x2:stacks=0,Other:::a=\";stacks=0\"";

	ck_assert_ptr_null(rt_providers_check(list));
	ck_assert(rt_providers_stacks(list, "Other", RINGTRACE_INFO, 0, false));
	ck_assert(!rt_providers_stacks(list, "Quiet", RINGTRACE_INFO, 0, true));
	ck_assert(!rt_providers_stacks(list, "Some", RINGTRACE_INFO, 0x2, true));
	ck_assert(rt_providers_stacks(list, "Some", RINGTRACE_INFO, 0x1, false));
	ck_assert(rt_providers_stacks("A", "A", RINGTRACE_INFO, 0, true));
	ck_assert(!rt_providers_stacks(NULL, "A", RINGTRACE_INFO, 0, false));
	ck_assert(rt_providers_ask_stacks(list) && !rt_providers_ask_stacks("A:::stacks=0"));
	ck_assert_str_eq(rt_providers_check("A:::stacks=maybe"), "stacks=1 or stacks=0");
}

TEST(a_record_that_belies_its_depth_is_refused)
{
	static uint64_t words[2 * RT_EVENT_FRAMES];
	const struct {
		uint64_t depth, size;
	} lies[] = { { 0, 64 },
		     { 1, 7 },
		     { 1, 15 },
		     { 8, 64 },
		     { UINT64_MAX, 64 },
		     { (1ULL << 61) + 1, 64 },
		     { RT_EVENT_FRAMES + 1, sizeof(words) } };
	struct rt_event_stacks stacks = { 0 };
	struct nt_event event = { .payload = words };

	for (size_t i = 0; i < sizeof(lies) / sizeof(*lies); i++) {
		words[0] = lies[i].depth;
		event.size = lies[i].size;
		ck_assert(!rt_event_stacks_take(&stacks, &event));
	}
	words[0] = 7;
	words[7] = 0x1234;
	event.size = 67;
	ck_assert(rt_event_stacks_take(&stacks, &event));
	words[7] = 0;
	ck_assert(event.depth == 7 && event.stack[6] == 0x1234);
	ck_assert(event.payload == words + 8 && event.size == 3);
	rt_event_stacks_free(&stacks);
}

/* The first after a pause is late: its writer wakes the flusher between stamp and commit. */
TEST(a_late_record_leaves_an_instant_for_its_names)
{
	const struct ring_span span = { .from.ns = 1000, .to.ns = 2000 };
	const uint64_t words[] = { 1, 0x1234 };
	struct rt_event_stacks stacks = { 0 };

	rt_event_stacks_begin_pass(&stacks, NULL, &span);
	for (uint64_t time = 1000; time < 1003; time++) {
		struct nt_event event = { .time = time, .payload = words, .size = sizeof(words) };

		ck_assert(rt_event_stacks_take(&stacks, &event));
		ck_assert_uint_eq(event.time, time == 1000 ? 1001 : time);
	}
	rt_event_stacks_free(&stacks);
}
