/* SPDX-License-Identifier: MIT */
/* Address ranges that do not overlap. A zeroed set is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rt_ranges {
	void *root;
	size_t count;
};

/* Gives [@start, @end) to @value, taking it from whatever had it. A negative @value frees it. */
int rt_ranges_set(struct rt_ranges *ranges, uint64_t start, uint64_t end, int value);
/* The value at @address, or -ENOENT. */
int rt_ranges_find(const struct rt_ranges *ranges, uint64_t address);
/* Likewise, with what is left of its range. */
int rt_ranges_locate(const struct rt_ranges *ranges, uint64_t address, uint64_t *start,
		     uint64_t *end);
void rt_ranges_free(struct rt_ranges *ranges);
