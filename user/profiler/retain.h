/* SPDX-License-Identifier: MIT */
/* An rt_map cannot lose a key, so the tables of processes and threads are swept into new ones. */
#pragma once

#include "user/base/map.h"

/* Keeps the entries for which @stays holds, if memory allows. @stays must not use @map. */
#define rt_map_retain(value, map, stays)                                         \
	({                                                                       \
		typeof(*(map)) all_ = *(map);                                    \
		(map)->dict = (struct rt_dict){ 0 };                             \
		for (uint32_t at_ = 0; at_ < all_.dict.count; at_++) {           \
			typeof(all_.type_) value = rt_map_at(&all_, at_), copy_; \
			size_t size_;                                            \
			const void *key_ = rt_dict_key(&all_.dict, at_, &size_); \
			if ((stays) && (copy_ = rt_map_put(map, key_, size_)))   \
				*copy_ = *value;                                 \
		}                                                                \
		rt_dict_free(&all_.dict);                                        \
	})
