// SPDX-License-Identifier: MIT
#include "ring/overflow.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/memory_limit.h"
#include "user/base/system.h"

#define MEMORY_DIVISOR 16
#define MAX_CEILING (1ull << 30)
#define CHILD_DIVISOR 8
#define LEAST_RING (256 << 10)
/* The overflow rings' addresses take this part of `ulimit -v` at most. */
#define ADDRESS_DIVISOR 8
/* A ring is made accessible this much at a time. */
#define OPEN_STEP (4 << 20)

static uint64_t ceiling(void)
{
	static uint64_t known;
	uint64_t memory = rt_atomic_load(&known, RELAXED) ?: rt_memory_limit();

	rt_atomic_store(&known, memory, RELAXED);
	return MIN(memory / MEMORY_DIVISOR, MAX_CEILING);
}

/* Under strict accounting a page that cannot be had is a SIGBUS. */
static bool may_overcommit(void)
{
	char mode[4];

	rt_read_line("/proc/sys/vm/overcommit_memory", mode, sizeof(mode));
	return *mode != '2';
}

int ring_shape_default(struct ring_shape *shape, uint32_t cpus)
{
	static pid_t first;
	static bool overcommits;
	uint64_t budget = ceiling(), addresses = rt_address_space_limit() / ADDRESS_DIVISOR;
	uint64_t file_size = rt_file_size_limit() / 2;
	int err = ring_shape_for(shape, cpus, 0);

	if (!first) {
		first = getpid();
		overcommits = may_overcommit();
	}
	shape->ring_size = MIN(shape->ring_size, MAX(budget / 2 / cpus & -RING_STEP, LEAST_RING));
	/* The rings exceed their half only if CPUs are many and memory small: then few are used. */
	budget -= MIN(budget / 2, (uint64_t)cpus * shape->ring_size + shape->spare_size);
	if (first != getpid())
		budget /= CHILD_DIVISOR;
	/* Any one CPU can use all of it. */
	budget = MIN(budget, MIN(addresses, file_size) / cpus);
	if (overcommits && budget >= LEAST_RING)
		shape->overflow_size = budget & -RING_STEP;
	return err;
}

static size_t size_of_all(const struct ring_shape *shape)
{
	return (size_t)shape->cpus * shape->overflow_size;
}

int32_t ring_overflow_budget(const struct ring_shape *shape)
{
	if (!shape->overflow_size ||
	    size_of_all(shape) > rt_address_space_limit() / ADDRESS_DIVISOR)
		return 0;
	return (int32_t)(MIN(shape->overflow_size, ceiling()) / RING_STEP);
}

/*
 * Writers have no descriptor. But mremap() from a size of 0 makes a second mapping of the same
 * memory, which may be longer.
 */
static uint8_t *map_again(const struct ring_set *set)
{
	uint8_t *first = (uint8_t *)set->header + ring_overflow_offset(&set->shape);

	return mprotect(first, RING_STEP, PROT_NONE)
		       ? MAP_FAILED
		       : mremap(first, 0, size_of_all(&set->shape), MREMAP_MAYMOVE);
}

bool ring_overflow_map(struct ring_set *set)
{
	uint8_t *known = rt_atomic_load(&set->overflow, ACQUIRE), *ours;

	if (known)
		return known != MAP_FAILED;
	ours = map_again(set);
	if (!__atomic_compare_exchange_n(&set->overflow, &known, ours, false, __ATOMIC_RELEASE,
					 __ATOMIC_RELAXED) &&
	    ours != MAP_FAILED)
		munmap(ours, size_of_all(&set->shape));
	return ring_overflow_map(set);
}

void ring_overflow_unmap(struct ring_set *set)
{
	if (set->overflow && set->overflow != MAP_FAILED)
		munmap(set->overflow, size_of_all(&set->shape));
	set->overflow = NULL;
}

/* How much of a ring must be accessible for @position, and for the longest record there. */
static size_t reach(const struct ring_set *set, uint64_t position)
{
	return MIN(roundup(position + 2ul * RING_STEP, OPEN_STEP), set->shape.overflow_size);
}

bool ring_overflow_open(const struct ring_set *set, const struct ring *ring, uint64_t from,
			uint64_t to)
{
	return (from && reach(set, from) >= reach(set, to)) ||
	       !mprotect(ring->data, reach(set, to), PROT_READ | PROT_WRITE);
}

/* How many whole steps lie between two positions, if both are rounded down to one. */
static int32_t steps_between(const struct ring_set *set, uint64_t from, uint64_t to)
{
	uint32_t laps = (to >> 32) - (from >> 32);

	return (int32_t)(laps * (set->shape.overflow_size / RING_STEP) + (uint32_t)to / RING_STEP -
			 (uint32_t)from / RING_STEP);
}

bool ring_overflow_extend(const struct ring_set *set, const struct ring *ring, uint64_t end,
			  int32_t budget)
{
	struct ring_control *control = ring->control;
	uint64_t limit = rt_atomic_load(&control->limit, ACQUIRE);
	uint64_t wanted = roundup(end + RING_OVERRUN, RING_STEP);

	/* A record that passes the wrap takes the head, and so the tail, over all of the slack. */
	if ((uint32_t)wanted >= ring->wrap)
		wanted = (wanted & -RING_LAP) + set->shape.overflow_size;
	while (ring_before(limit, end)) {
		int32_t steps = steps_between(set, limit, wanted);

		/* The acquire pairs with ring_read_release(). */
		if (ring_before(ring_room_end(rt_atomic_load(&control->tail, ACQUIRE)), wanted) ||
		    rt_atomic_load(set->overflow_steps, RELAXED) > budget - steps ||
		    !ring_overflow_open(set, ring, limit, wanted))
			return false;
		if (__atomic_add_fetch(set->overflow_steps, steps, __ATOMIC_RELAXED) <= budget &&
		    __atomic_compare_exchange_n(&control->limit, &limit, wanted, false,
						__ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
			break;
		__atomic_fetch_sub(set->overflow_steps, steps, __ATOMIC_RELAXED);
	}
	return true;
}

static void remove_pages(const struct ring *ring, uint32_t from, uint32_t to)
{
	from &= -RING_STEP;
	to &= -RING_STEP;
	if (from >= to)
		return;
	munlock(ring->data + from, to - from); /* after mlockall() they could not be removed */
	madvise(ring->data + from, to - from, MADV_REMOVE);
}

void ring_overflow_release(const struct ring_set *set, const struct ring *ring, uint64_t from,
			   uint64_t to)
{
	bool lapped = from >> 32 != to >> 32;

	if (ring->data) {
		remove_pages(ring, from, lapped ? set->shape.overflow_size : to);
		remove_pages(ring, 0, lapped ? to : 0);
	}
	__atomic_fetch_sub(set->overflow_steps, steps_between(set, from, to), __ATOMIC_RELAXED);
}
