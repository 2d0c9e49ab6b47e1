/* SPDX-License-Identifier: MIT */
/* An rt_dict whose values have one type: rt_map(int) counts = { 0 }. dict.h's rules hold. */
#pragma once

#include "user/base/dict.h"

#define rt_map(type)                 \
	union {                      \
		struct rt_dict dict; \
		type *type_;         \
	}

/* Its rt_dict, ready to take a key. */
#define rt_map_dict(map) ((map)->dict.value_size = sizeof(typeof(*(map)->type_)), &(map)->dict)

/* NULL for a negative @index, so that it can take what the rt_dict functions return. */
#define rt_map_at(map, index) ((typeof((map)->type_))rt_dict_value_or_null(&(map)->dict, index))
/* NULL if it has no such key. */
#define rt_map_find(map, ...) rt_map_at(map, rt_dict_find(&(map)->dict, __VA_ARGS__))
/* The value of a key and size, which starts as zeros. NULL if memory ran out. */
#define rt_map_put(map, ...) rt_map_at(map, rt_dict_intern(rt_map_dict(map), __VA_ARGS__))

#define rt_map_each(value, map)                                           \
	for (uint32_t index_ = 0, once_ = 1; once_; once_ = 0)            \
		for (typeof(&*(map)->type_) value;                        \
		     index_ < (map)->dict.count &&                        \
		     (value = rt_dict_value(&(map)->dict, index_), true); \
		     index_++)

/* A sorted array of its values, and a zeroed one. The caller frees it; NULL if memory ran out. */
#define rt_map_sorted(map, compare) \
	((typeof((map)->type_))rt_dict_sorted(&(map)->dict, sizeof(*(map)->type_), compare))

static inline void *rt_dict_value_or_null(const struct rt_dict *table, int64_t index)
{
	return index < 0 ? NULL : rt_dict_value(table, index);
}
