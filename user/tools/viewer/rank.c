// SPDX-License-Identifier: MIT
#include "user/tools/viewer/rank.h"

#include <stdlib.h>

#include "user/base/numbers.h"

struct order {
	int (*compare)(uint32_t, uint32_t, const void *);
	const void *context;
};

static int in_order(const void *left, const void *right, void *context)
{
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	const struct order *order = context;

	return order->compare(a, b, order->context) ?: RT_ORDER(a, b);
}

uint32_t *rt_rank(uint32_t count, int (*compare)(uint32_t, uint32_t, const void *),
		  const void *context)
{
	uint32_t *indices = calloc((size_t)count + 1, sizeof(*indices));

	if (!indices)
		return NULL;
	for (uint32_t i = 0; i < count; i++)
		indices[i] = i;
	qsort_r(indices, count, sizeof(*indices), in_order, &(struct order){ compare, context });
	return indices;
}
