// SPDX-License-Identifier: MIT
#include "user/base/ranges.h"

#include <errno.h>
#include <search.h>
#include <stdlib.h>

struct range {
	uint64_t first, last;
	int value;
};

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->first > b->last) - (a->last < b->first);
}

static int insert(struct rt_ranges *ranges, struct range range)
{
	struct range *copy = malloc(sizeof(*copy));

	if (!copy)
		return -ENOMEM;
	*copy = range;
	if (tsearch(copy, &ranges->root, compare)) {
		ranges->count++;
		return 0;
	}
	free(copy);
	return -ENOMEM;
}

/* Keeps the parts of @old on either side of @hole. */
static int carve(struct rt_ranges *ranges, struct range *old, const struct range *hole)
{
	int err = 0;

	tdelete(old, &ranges->root, compare);
	ranges->count--;
	if (old->first < hole->first)
		err = insert(ranges, (struct range){ old->first, hole->first - 1, old->value });
	if (!err && old->last > hole->last)
		err = insert(ranges, (struct range){ hole->last + 1, old->last, old->value });
	free(old);
	return err;
}

int rt_ranges_set(struct rt_ranges *ranges, uint64_t start, uint64_t end, int value)
{
	struct range range = { start, end - 1, value }, **old;
	int err = 0;

	if (start >= end)
		return 0;
	while (!err && (old = tfind(&range, &ranges->root, compare)))
		err = carve(ranges, *old, &range);
	return err || value < 0 ? err : insert(ranges, range);
}

int rt_ranges_locate(const struct rt_ranges *ranges, uint64_t address, uint64_t *start,
		     uint64_t *end)
{
	struct range **found =
		tfind(&(struct range){ address, address, 0 }, &ranges->root, compare);

	if (!found)
		return -ENOENT;
	*start = (*found)->first;
	*end = (*found)->last + 1;
	return (*found)->value;
}

int rt_ranges_find(const struct rt_ranges *ranges, uint64_t address)
{
	uint64_t start, end;

	return rt_ranges_locate(ranges, address, &start, &end);
}

void rt_ranges_free(struct rt_ranges *ranges)
{
	tdestroy(ranges->root, free);
	*ranges = (struct rt_ranges){ 0 };
}
