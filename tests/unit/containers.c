// SPDX-License-Identifier: MIT
#include <errno.h>

#include "tests/unit/memory_trace.h"
#include "user/base/dict.h"
#include "user/base/symbols.h"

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

#define ADDRESSES 3000 /* enough for many pages */

static void require_agreement(const struct rt_symbols *symbols, const uint64_t *model)
{
	uint64_t end = 0, count = 0;

	for (uint64_t at = 0; at < ADDRESSES; at++) {
		const struct rt_symbol *found = rt_symbols_find(symbols, at);

		require((found ? found->name : 0) == model[at]);
	}
	rt_symbols_each(symbol, symbols) {
		require(end <= symbol->start && symbol->start < symbol->end);
		end = symbol->end;
		count++;
	}
	require(count == symbols->count);
}

TEST(symbols_agree_with_an_array)
{
	static uint64_t model[ADDRESSES];
	struct rt_symbols symbols = { 0 };
	uint64_t random = 1;
	size_t most_pages = 0;

	for (uint64_t step = 1; step < 30000; step++) {
		uint64_t start = next_random(&random) % ADDRESSES;
		uint64_t end = start + next_random(&random) % (step % 500 ? 7 : 600);
		/* It fills and empties by turns. */
		uint64_t name = step % 5 && step / 5000 % 3 != 2 ? step : 0;

		end = end < ADDRESSES ? end : ADDRESSES;
		require(!(
			name ? rt_symbols_set(&symbols, (struct rt_symbol){ start, end, { name } })
			     : rt_symbols_clear(&symbols, start, end)));
		while (start < end)
			model[start++] = name;
		if (step % 250 == 0)
			require_agreement(&symbols, model);
		if (rt_count(&symbols.pages) > most_pages)
			most_pages = rt_count(&symbols.pages);
	}
	ck_assert_uint_gt(most_pages, 5);
	rt_symbols_free(&symbols);
}

TEST(a_few_lasting_symbols_hold_little_memory)
{
	struct rt_symbols symbols = { 0 };
	size_t bytes = 0;

	for (uint64_t round = 0; round < 100000; round += 1000) {
		for (uint64_t at = round; at < round + 1000; at++)
			require(!rt_symbols_set(&symbols, (struct rt_symbol){ at, at + 1, { 1 } }));
		for (uint64_t at = round; at < round + 1000; at += 100)
			require(!rt_symbols_clear(&symbols, at + 1, at + 100));
	}
	rt_each(page, &symbols.pages)
		bytes += page->bytes.capacity;
	ck_assert_uint_eq(symbols.count, 1000);
	ck_assert_uint_lt(bytes, 1000 * 10 * sizeof(struct rt_symbol));
	rt_symbols_free(&symbols);
}
