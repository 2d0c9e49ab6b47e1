/* SPDX-License-Identifier: MIT */
/* Items of one type, first in and first out. A zeroed one is empty. */
#pragma once

#include <string.h>

#include "user/base/buffer.h"

struct rt_fifo {
	struct rt_buffer items;
	size_t first; /* in bytes */
};

#define rt_fifo_count(fifo, type) (((fifo)->items.size - (fifo)->first) / sizeof(type))
/* NULL if there are not so many. It holds until the next change. */
#define rt_fifo_at(fifo, type, index)                                     \
	((index) < rt_fifo_count(fifo, type)                              \
		 ? (type *)((fifo)->items.data + (fifo)->first) + (index) \
		 : NULL)

static inline bool rt_fifo_add(struct rt_fifo *fifo, const void *item, size_t size)
{
	void *place = rt_buffer_extend(&fifo->items, size);

	return place && memcpy(place, item, size);
}

static inline void rt_fifo_remove(struct rt_fifo *fifo, size_t size)
{
	fifo->first += size;
	if (fifo->first < fifo->items.size / 2)
		return;
	fifo->items.size -= fifo->first;
	memmove(fifo->items.data, fifo->items.data + fifo->first, fifo->items.size);
	fifo->first = 0;
}
