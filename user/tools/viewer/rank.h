/* SPDX-License-Identifier: MIT */
/* Indices in the order of a number that each has. */
#pragma once

#include "user/base/numbers.h"
#include "user/base/vector.h"

struct rt_ranked {
	uint64_t key;
	uint32_t index;
};

typedef rt_vector(struct rt_ranked) rt_ranking;

/* For rt_sort(). */
static inline int rt_greater_first(const void *left, const void *right)
{
	const struct rt_ranked *a = left, *b = right;

	return RT_ORDER(b->key, a->key) ?: RT_ORDER(a->index, b->index);
}
