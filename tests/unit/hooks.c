// SPDX-License-Identifier: MIT
/* The sampling of allocations, on a clock of the test's, and the table of sampled blocks. */
#define SUITE "hooks"

#include "user/protocol/records/hooks.h"
#include "tests/unit/suite.h"
#include "user/library/alloc/blocks.h"
#include "user/library/alloc/pace.h"

#define MEAN (512 << 10)
#define SECOND 1000000000ull

struct heap {
	struct rt_pace pace;
	struct rt_countdown countdown;
	uint64_t now, samples;
};

struct site {
	double truth, estimate;
	uint64_t caller;
};

static void allocate(struct heap *heap, struct site *site, uint64_t size, uint64_t ns)
{
	uint64_t weight = rt_countdown_passes(&heap->countdown, size)
				  ? 0
				  : rt_pace_weigh(&heap->pace, &heap->countdown, size, site->caller,
						  heap->now);

	heap->now += ns;
	heap->samples += weight != 0;
	site->truth += (double)size;
	site->estimate += (double)weight;
}

static struct heap heap_of(uint64_t mean, uint64_t seed)
{
	return (struct heap){ { .asked = mean }, { .random = next_random(&seed) }, SECOND, 0 };
}

/* The standard error is 3.2%, so about 2 runs in 1,000 fall outside. */
TEST(estimates_are_within_a_tenth_at_a_thousand_samples)
{
	struct site all = { 0 };
	int outside = 0;

	for (uint64_t seed = 1; seed <= 200; seed++) {
		struct heap heap = heap_of(MEAN, seed);
		struct site site = { 0 };

		for (uint64_t random = seed; heap.samples < 1000;)
			allocate(&heap, &site, 16ull << next_random(&random) % 14, 100000);
		outside += site.estimate < 0.9 * site.truth || site.estimate > 1.1 * site.truth;
		all.truth += site.truth;
		all.estimate += site.estimate;
	}
	ck_assert_int_le(outside, 1);
	ck_assert_double_eq_tol(all.estimate / all.truth, 1, 0.01);
}

/* Counting every so many bytes would pick the same site each time round. */
TEST(no_size_or_rhythm_is_favoured)
{
	static const uint64_t sizes[] = { 1, 3, 12, 48, 192, 768, 3072 };
	struct site sites[7] = { 0 };

	for (uint64_t mean = 1; mean <= 256; mean *= 16) {
		struct heap heap = heap_of(mean, mean);

		for (size_t i = 0; i < 3500000; i++)
			allocate(&heap, &sites[i % 7], sizes[i % 7], SECOND / 1000);
		for (size_t i = 0; i < 7; i++)
			ck_assert_double_eq_tol(sites[i].estimate / sites[i].truth, 1,
						i ? 0.03 : 0.06);
	}
}

TEST(it_thins_itself_without_bias)
{
	struct heap heap = heap_of(MEAN, 1);
	struct site small = { 0 }, large = { 0 };

	for (size_t i = 0; i < 2000000; i++) {
		allocate(&heap, &small, 100 << 10, 500);
		allocate(&heap, &large, 4 << 20, 500);
	}
	ck_assert_double_eq_tol((double)heap.samples, 2 * RT_MAX_SAMPLES_A_SECOND, 3000);
	ck_assert_double_eq_tol(large.estimate / large.truth, 1, 0.03);
	ck_assert_double_eq_tol(small.estimate / small.truth, 1, 0.1);
}

TEST(many_busy_sites_stay_within_the_rate)
{
	struct heap heap = heap_of(MEAN, 1);
	struct site site = { 0 };

	for (; site.caller < 2000000; site.caller++)
		allocate(&heap, &site, 1 << 20, 1000);
	ck_assert_uint_lt(heap.samples, 2 * RT_MAX_SAMPLES_A_SECOND + 6500);
	ck_assert_double_eq_tol(site.estimate / site.truth, 1, 0.03);
}

TEST(a_brief_burst_is_estimated_well)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct heap heap = heap_of(MEAN, seed);
		struct site site = { 0 };

		for (uint64_t i = 0; i < seed * 20000; i++)
			allocate(&heap, &site, 64 << 10, 10);
		ck_assert_double_eq_tol(site.estimate / site.truth, 1, 0.2);
	}
}

/* 20 MB are 40 samples: from another site with no pause, and from the same after 10 ms. */
TEST(what_follows_a_burst_is_not_thinned)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		struct heap heap = heap_of(MEAN, seed);
		struct site burst = { 0 }, calm = { .caller = seed % 2 };

		for (size_t i = 0; i < 100000; i++)
			allocate(&heap, &burst, 64 << 10, 20);
		heap.now += calm.caller ? 0 : SECOND / 100;
		heap.samples = 0;
		while (calm.truth < 20 << 20)
			allocate(&heap, &calm, 64 << 10, 20);
		ck_assert_uint_gt(heap.samples, 20);
		ck_assert_double_eq_tol(calm.estimate / calm.truth, 1, 0.5);
	}
}

TEST(a_short_thread_counts_as_much_as_a_long_one)
{
	struct site site = { 0 };

	for (uint64_t seed = 1; seed <= 200000; seed++) {
		struct heap heap = heap_of(MEAN, seed);

		allocate(&heap, &site, 50000, 0);
	}
	ck_assert_double_eq_tol(site.estimate / site.truth, 1, 0.03);
}

TEST(blocks_are_tracked_up_to_the_limit_and_leave_nothing)
{
	static struct rt_blocks blocks;
	size_t untracked[2] = { 0 };
	const void *block;
	uint64_t random = 1;

	rt_blocks_open(&blocks);
	for (size_t i = 0; i < 600000; i++)
		untracked[i >= 100000] +=
			rt_blocks_add(&blocks, (void *)(next_random(&random) >> 20 << 4)) ==
			RT_UNTRACKED;
	ck_assert_uint_lt(untracked[0], 10);
	ck_assert_uint_gt(untracked[1], 600000 - RT_BLOCK_SETS * RT_BLOCK_WAYS);
	for (uint32_t at = 0; (block = rt_blocks_next(&blocks, &at, NULL, SIZE_MAX));) {
		ck_assert(rt_blocks_may_have(&blocks, block) &&
			  rt_blocks_take(&blocks, block) == at &&
			  rt_blocks_take(&blocks, block) == RT_UNTRACKED);
		rt_blocks_release(&blocks, at);
	}
	ck_assert_mem_eq(blocks.groups, (uint8_t[RT_BLOCK_SETS]){ 0 }, sizeof(blocks.groups));
	ck_assert_mem_eq(blocks.counts, (uint8_t[RT_BLOCK_SETS]){ 0 }, RT_BLOCK_SETS);
}
