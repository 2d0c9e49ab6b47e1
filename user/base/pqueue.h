/* SPDX-License-Identifier: MIT */
/*
 * A priority queue: an rt_vector kept as a binary heap, with its earliest item at items[0]. It is
 * how every merge by time is done. @before(a, b) takes two pointers to items, and must break ties
 * itself, as a heap does not keep the order of equals. These are macros so that it is inlined.
 */
#pragma once

#include "user/base/vector.h"

/* False if memory ran out. */
#define rt_pqueue_push(queue, before, ...)                                            \
	({                                                                            \
		typeof(*(queue)->items) new_ = __VA_ARGS__;                           \
		size_t at_ = rt_count(queue);                                         \
		bool room_ = rt_extend(queue, 1);                                     \
		for (; room_ && at_ && before(&new_, &(queue)->items[(at_ - 1) / 2]); \
		     at_ = (at_ - 1) / 2)                                             \
			(queue)->items[at_] = (queue)->items[(at_ - 1) / 2];          \
		room_ && ((queue)->items[at_] = new_, true);                          \
	})

/* Takes out the earliest item and adds another, in one step. */
#define rt_pqueue_replace(queue, before, ...)                                                      \
	({                                                                                         \
		typeof(*(queue)->items) new_ = __VA_ARGS__, *all_ = (queue)->items;                \
		size_t count_ = rt_count(queue), at_ = 0;                                          \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {               \
			child_ += child_ + 1 < count_ && before(&all_[child_ + 1], &all_[child_]); \
			if (!before(&all_[child_], &new_))                                         \
				break;                                                             \
			all_[at_] = all_[child_];                                                  \
		}                                                                                  \
		(void)(all_[at_] = new_);                                                          \
	})

/* Takes out the earliest item of a queue that has one, and gives it. */
#define rt_pqueue_pop(queue, before)                                               \
	({                                                                         \
		typeof(*(queue)->items) first_ = *(queue)->items;                  \
		(queue)->bytes.size -= sizeof(first_);                             \
		rt_pqueue_replace(queue, before, (queue)->items[rt_count(queue)]); \
		first_;                                                            \
	})
