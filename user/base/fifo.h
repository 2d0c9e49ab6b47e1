/* SPDX-License-Identifier: MIT */
/* Items of one type, first in and first out: rt_fifo(int) numbers = { 0 }. */
#pragma once

#include <string.h>

#include "user/base/vector.h"

#define rt_fifo(type)                                         \
	struct {                                              \
		rt_vector(type) all;                          \
		size_t gone; /* items at the start of @all */ \
	}

#define rt_fifo_count(fifo) (rt_count(&(fifo)->all) - (fifo)->gone)
/* NULL if there are not so many. It holds until the next change. */
#define rt_fifo_at(fifo, index) \
	((index) < rt_fifo_count(fifo) ? &(fifo)->all.items[(fifo)->gone + (index)] : NULL)
/* False if memory ran out. */
#define rt_fifo_add(fifo, item) rt_push(&(fifo)->all, item)
#define rt_fifo_remove(fifo) \
	rt_fifo_advance(&(fifo)->all.bytes, &(fifo)->gone, sizeof(typeof(*(fifo)->all.items)))

static inline void rt_fifo_advance(struct rt_buffer *all, size_t *gone, size_t item_size)
{
	size_t size = ++*gone * item_size;

	if (size < all->size / 2)
		return;
	all->size -= size;
	memmove(all->data, all->data + size, all->size);
	*gone = 0;
}
