/* SPDX-License-Identifier: MIT */
/*
 * A growing array of one type: rt_vector(int) numbers = { 0 }. Its elements are numbers.items[i],
 * and move when it grows. @bytes.failed says that memory ran out at some time.
 */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "user/base/buffer.h"

#define rt_vector(type)                 \
	union {                         \
		struct rt_buffer bytes; \
		type *items;            \
	}

#define rt_count(vector) ((vector)->bytes.size / sizeof(typeof(*(vector)->items)))
#define rt_last(vector) (&(vector)->items[rt_count(vector) - 1])

/* Appends @count elements for the caller to fill, and gives the first. NULL if memory ran out. */
#define rt_extend(vector, count)                                     \
	((typeof((vector)->items))rt_buffer_extend(&(vector)->bytes, \
						   (count) * sizeof(typeof(*(vector)->items))))

/* Appends an element. False if memory ran out. */
#define rt_push(vector, ...)                                           \
	({                                                             \
		typeof(*(vector)->items) value_ = __VA_ARGS__;         \
		typeof((vector)->items) place_ = rt_extend(vector, 1); \
		place_ && (*place_ = value_, true);                    \
	})

/* The element at @index, once zeroed ones have been added up to it. NULL if memory ran out. */
#define rt_grow_to(vector, index)                                            \
	((typeof((vector)->items))rt_buffer_element(&(vector)->bytes, index, \
						    sizeof(typeof(*(vector)->items))))

static inline void *rt_buffer_element(struct rt_buffer *buffer, size_t index, size_t size)
{
	size_t known = buffer->size, end = (index + 1) * size;

	if (end > known) {
		if (!rt_buffer_extend(buffer, end - known))
			return NULL;
		memset(buffer->data + known, 0, end - known);
	}
	return buffer->data + index * size;
}

/* Keeps the first @count. */
#define rt_truncate(vector, count) \
	((vector)->bytes.size = (count) * sizeof(typeof(*(vector)->items)))
#define rt_vector_free(vector) rt_buffer_free(&(vector)->bytes)

#define rt_sort(vector, compare)                                            \
	((vector)->items ? qsort((vector)->items, rt_count(vector),         \
				 sizeof(typeof(*(vector)->items)), compare) \
			 : (void)0)

#define rt_each(item, vector)                                  \
	for (typeof(&*(vector)->items) item = (vector)->items; \
	     (item) && (uint8_t *)(item) != (vector)->bytes.data + (vector)->bytes.size; (item)++)
