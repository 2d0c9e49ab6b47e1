/* SPDX-License-Identifier: MIT */
/* What it takes to keep an rt_vector in order: a binary search, and changes in its middle. */
#pragma once

#include <string.h>

#include "user/base/vector.h"

/* The first @index below @count for which @is_past holds, as it must from there on; or @count. */
#define rt_bisect(index, count, is_past)                          \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (is_past)                              \
				high_ = index;                    \
			else                                      \
				low_ = index + 1;                 \
		}                                                 \
		low_;                                             \
	})

/* Makes room for @count elements before @index, and gives the first. NULL if memory ran out. */
#define rt_insert(vector, index, count)                                                \
	((typeof((vector)->items))rt_buffer_insert(&(vector)->bytes,                   \
						   (index) * sizeof(*(vector)->items), \
						   (count) * sizeof(*(vector)->items)))
#define rt_remove(vector, index, count)                                        \
	rt_buffer_remove(&(vector)->bytes, (index) * sizeof(*(vector)->items), \
			 (count) * sizeof(*(vector)->items))

static inline void *rt_buffer_insert(struct rt_buffer *buffer, size_t at, size_t size)
{
	if (!rt_buffer_extend(buffer, size))
		return NULL;
	memmove(buffer->data + at + size, buffer->data + at, buffer->size - size - at);
	return buffer->data + at;
}

static inline void rt_buffer_remove(struct rt_buffer *buffer, size_t at, size_t size)
{
	buffer->size -= size;
	if (size)
		memmove(buffer->data + at, buffer->data + at + size, buffer->size - at);
}
