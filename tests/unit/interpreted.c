// SPDX-License-Identifier: MIT
/* What no live interpreter shows reliably: a thread between two states, and a store that is full.
 */
#define SUITE "interpreted"

#include <string.h>

#include "tests/unit/suite.h"
#include "user/profiler/runtimes/descriptions.h"
#include "user/unwind/interleave.h"

#define NATIVE 0x1000
#define UNKNOWN RT_UNKNOWN_FUNCTION(RT_PYTHON)

/*
 * A letter for each frame, leaf first. Native: L is the loop, G generated code and ! a marker.
 * Saved: ? is unknown, and | ends a run.
 */
static const char *merged(const char *native, const char *saved)
{
	static char text[32];
	__u64 frames[32], words[32], stack[9];
	__u8 roles[32];
	struct rt_interleaving parts = { RT_PYTHON, frames, roles, strlen(native), words, 0 };
	size_t depth;

	for (size_t i = 0; native[i]; i++) {
		frames[i] = native[i] == '!' ? RT_FRAME_BROKEN : NATIVE + native[i];
		roles[i] = native[i] == 'L'   ? RT_ROLE_LOOP
			   : native[i] == 'G' ? RT_ROLE_GENERATED
					      : RT_ROLE_PLAIN;
	}
	for (; *saved; saved++)
		words[parts.count++] = *saved == '|'   ? RT_RUN_END
				       : *saved == '?' ? UNKNOWN | RT_RUN_END
						       : UNKNOWN + *saved;
	depth = rt_interleave(&parts, stack, 9);
	for (size_t i = 0; i < depth; i++)
		text[i] = (char)(rt_marker_name(stack[i]) ? '!'
				 : stack[i] == UNKNOWN	  ? '?'
							  : stack[i]);
	text[depth] = '\0';
	return text;
}

TEST(each_run_takes_the_place_of_its_loop)
{
	ck_assert_str_eq(merged("1L2L3", "ab|c|"), "1ab2c3");
	ck_assert_str_eq(merged("1L2L3", "ab|c"), "1ab2c3");
	ck_assert_str_eq(merged("GLG2LG", "a|b|"), "Ga2b");
}

TEST(a_loop_that_has_no_run_yet_takes_no_other)
{
	ck_assert_str_eq(merged("L2L3", "ab|"), "L2ab3");
	ck_assert_str_eq(merged("L2L3", "|ab|"), "L2ab3");
}

TEST(what_is_not_known_is_marked_and_what_is_known_is_kept)
{
	ck_assert_str_eq(merged("L2L3", ""), "?2?3");
	ck_assert_str_eq(merged("L2L3", "a?"), "a?2?3");
	ck_assert_str_eq(merged("1L2!", "a|b|c|"), "1a2bc!");
	ck_assert_str_eq(merged("12L3", "a|b|"), "12ab3");
	ck_assert_str_eq(merged("1L2", "abcdefghij|"), "1abcdefg!");
}

TEST(descriptions_stay_within_a_budget_and_their_process)
{
	static struct rt_description description = { .table_size = RT_MAX_LINE_TABLE };
	struct rt_descriptions store = { 0 };

	for (uint32_t i = 1; i < 2000; i++) {
		description.function = rt_function_address(RT_PYTHON, (uint64_t)i * RT_PLACES);
		description.first_line = i;
		rt_descriptions_take(&store, 7, &description, rt_description_size(&description));
		ck_assert_uint_eq(
			rt_descriptions_find(&store, 7, description.function + 5)->first_line, i);
		ck_assert_ptr_null(rt_descriptions_find(&store, 8, description.function));
		ck_assert_uint_lt(store.contents.bytes.size, 9 << 20);
	}
	rt_descriptions_free(&store);
}
