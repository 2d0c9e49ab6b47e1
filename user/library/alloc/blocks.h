/* SPDX-License-Identifier: MIT */
/*
 * The sampled blocks that have not been freed, without locks. An address hashes to a set of a few
 * places. A block's number is its place plus one, and is not given out again until it is released.
 */
#pragma once

#include "ring/layout.h"

#define RT_BLOCK_SET_BITS 16
#define RT_BLOCK_SETS (1 << RT_BLOCK_SET_BITS)
#define RT_BLOCK_WAYS 8
#define RT_BLOCK_GROUP 8 /* sets */

/* Zeroed at first. */
struct rt_blocks {
	/* The blocks in each group and set. Most frees read only the first, which stays cached. */
	uint8_t groups[RT_BLOCK_SETS / RT_BLOCK_GROUP], counts[RT_BLOCK_SETS];
	uintptr_t *places;
};

static inline uint32_t rt_blocks_set(const void *address)
{
	return (uintptr_t)address * 0x9e3779b97f4a7c15 >> (64 - RT_BLOCK_SET_BITS);
}

static inline bool rt_blocks_may_have(const struct rt_blocks *blocks, const void *address)
{
	uint32_t set = rt_blocks_set(address);

	return __builtin_expect(rt_atomic_load(&blocks->groups[set / RT_BLOCK_GROUP], RELAXED),
				0) &&
	       rt_atomic_load(&blocks->counts[set], RELAXED);
}

/* For one thread at a time. If there is no memory, every block is untracked. */
void rt_blocks_open(struct rt_blocks *blocks);
/* In the child of a fork. */
void rt_blocks_clear(struct rt_blocks *blocks);

/* Returns its number, or RT_UNTRACKED if its set is full. */
uint32_t rt_blocks_add(struct rt_blocks *blocks, const void *address);
/* Takes the block out but keeps its number in use. Returns that, or RT_UNTRACKED. */
uint32_t rt_blocks_take(struct rt_blocks *blocks, const void *address);
void rt_blocks_put_back(struct rt_blocks *blocks, uint32_t number, const void *address);
void rt_blocks_release(struct rt_blocks *blocks, uint32_t number);
/* The next block in [@start, @start + @size) after number *@number, which it advances; or NULL. */
const void *rt_blocks_next(const struct rt_blocks *blocks, uint32_t *number, const void *start,
			   size_t size);
