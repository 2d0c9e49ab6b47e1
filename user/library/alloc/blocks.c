// SPDX-License-Identifier: MIT
/* An address is in one thread's hands at a time, so only empty places are raced for. */
#include "user/library/alloc/blocks.h"

#include <string.h>
#include <sys/mman.h>

#include "user/protocol/records/hooks.h"

#define PLACES (RT_BLOCK_SETS * RT_BLOCK_WAYS)
#define SIZE (PLACES * sizeof(uintptr_t))
#define TAKEN UINTPTR_MAX

void rt_blocks_open(struct rt_blocks *blocks)
{
	void *places = blocks->places
			       ?: mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (places != MAP_FAILED)
		rt_atomic_store(&blocks->places, places, RELEASE);
}

void rt_blocks_clear(struct rt_blocks *blocks)
{
	if (!blocks->places)
		return;
	munmap(blocks->places, SIZE);
	memset(blocks, 0, sizeof(*blocks));
}

static void count(struct rt_blocks *blocks, uint32_t number, int change)
{
	uint32_t set = (number - 1) / RT_BLOCK_WAYS;

	__atomic_fetch_add(&blocks->groups[set / RT_BLOCK_GROUP], change, __ATOMIC_RELAXED);
	__atomic_fetch_add(&blocks->counts[set], change, __ATOMIC_RELAXED);
}

/* Returns the number of the place in @address's set that held @old, and now holds @new. */
static uint32_t replace(struct rt_blocks *blocks, const void *address, uintptr_t old, uintptr_t new)
{
	uintptr_t *places = rt_atomic_load(&blocks->places, ACQUIRE);
	uint32_t first = rt_blocks_set(address) * RT_BLOCK_WAYS;

	for (uint32_t i = first; places && i < first + RT_BLOCK_WAYS; i++)
		if (rt_atomic_load(&places[i], RELAXED) == old &&
		    __sync_bool_compare_and_swap(&places[i], old, new))
			return i + 1;
	return RT_UNTRACKED;
}

/* An address that is there already was freed in a way that we did not see. */
uint32_t rt_blocks_add(struct rt_blocks *blocks, const void *address)
{
	uint32_t number = replace(blocks, address, (uintptr_t)address, (uintptr_t)address);

	if (number)
		return number;
	number = replace(blocks, address, 0, (uintptr_t)address);
	if (number)
		count(blocks, number, 1);
	return number;
}

uint32_t rt_blocks_take(struct rt_blocks *blocks, const void *address)
{
	return address ? replace(blocks, address, (uintptr_t)address, TAKEN) : RT_UNTRACKED;
}

void rt_blocks_put_back(struct rt_blocks *blocks, uint32_t number, const void *address)
{
	rt_atomic_store(&blocks->places[number - 1], (uintptr_t)address, RELAXED);
}

void rt_blocks_release(struct rt_blocks *blocks, uint32_t number)
{
	count(blocks, number, -1);
	rt_atomic_store(&blocks->places[number - 1], 0,
			RELEASE); /* its free is written; to replace() */
}

const void *rt_blocks_next(const struct rt_blocks *blocks, uint32_t *number, const void *start,
			   size_t size)
{
	const uintptr_t *places = rt_atomic_load(&blocks->places, ACQUIRE);

	while (places && *number < PLACES) {
		uintptr_t address;

		if (!rt_atomic_load(&blocks->counts[*number / RT_BLOCK_WAYS], RELAXED)) {
			*number = (*number | (RT_BLOCK_WAYS - 1)) + 1;
			continue;
		}
		address = rt_atomic_load(&places[(*number)++], RELAXED);
		if (address && address - (uintptr_t)start < size)
			return (const void *)address;
	}
	return NULL;
}
