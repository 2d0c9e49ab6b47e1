// SPDX-License-Identifier: MIT
#include <errno.h>

#include "tests/unit/memory_trace.h"
#include "user/base/dict.h"
#include "user/base/ranges.h"

#define SUITE "containers"

TEST(varuints_round_trip)
{
	struct rt_buffer buffer = { 0 };
	struct rt_cursor in;

	for (unsigned bit = 0; bit < 64; bit++) {
		rt_put_varuint(&buffer, 1ull << bit);
		rt_put_varuint(&buffer, (2ull << bit) - 1);
	}
	in = rt_cursor(buffer.data, buffer.size);
	for (unsigned bit = 0; bit < 64; bit++) {
		ck_assert_uint_eq(rt_take_varuint(&in), 1ull << bit);
		ck_assert_uint_eq(rt_take_varuint(&in), (2ull << bit) - 1);
	}
	ck_assert(!in.failed && !rt_cursor_left(&in));
	rt_take_varuint(&in);
	ck_assert(in.failed);
	rt_buffer_free(&buffer);
}

TEST(a_sized_part_fails_past_16_bits)
{
	struct rt_buffer buffer = { 0 };
	size_t begin = rt_begin_sized(&buffer);

	rt_buffer_extend(&buffer, UINT16_MAX);
	rt_end_sized(&buffer, begin);
	ck_assert(!buffer.failed);
	ck_assert_mem_eq(buffer.data, "\xff\xff", 2);
	rt_put_uint(&buffer, 0, 1);
	rt_end_sized(&buffer, begin);
	ck_assert(buffer.failed);
	rt_buffer_free(&buffer);
}

/* Keys of zeros differ only in their size. */
TEST(a_table_keeps_keys_and_values_as_it_grows)
{
	static const uint8_t zeros[3000];
	struct rt_dict table = { .value_size = sizeof(int) };
	size_t size;

	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 3000; i++) {
			require(rt_dict_find(&table, zeros, i) == -ENOENT);
			require(rt_dict_intern(&table, zeros, i) == i);
			require(!*(int *)rt_dict_value(&table, i));
			*(int *)rt_dict_value(&table, i) = ~i;
		}
		for (int i = 0; i < 3000; i++) {
			const void *key = rt_dict_key(&table, i, &size);

			require(size == (size_t)i && !memcmp(key, zeros, size));
			require((uintptr_t)key % 8 == 0);
			require(rt_dict_intern(&table, zeros, i) == i);
			require(*(int *)rt_dict_value(&table, i) == ~i);
		}
		rt_dict_free(&table);
	}
}

TEST(ranges_agree_with_an_array)
{
	struct rt_ranges ranges = { 0 };
	uint64_t random = 1;
	int model[200];

	for (size_t at = 0; at < 200; at++)
		model[at] = -ENOENT;
	for (int step = 0; step < 2000; step++) {
		uint64_t start = next_random(&random) % 160,
			 end = start + next_random(&random) % 40;
		int value = step % 5 ? step : -ENOENT;

		require(!rt_ranges_set(&ranges, start, end, value));
		while (start < end)
			model[start++] = value;
		for (size_t at = 0; at < 200; at++)
			require(rt_ranges_find(&ranges, at) == model[at]);
	}
	rt_ranges_free(&ranges);
}
