/* SPDX-License-Identifier: MIT */
/*
 * Interns byte strings: each distinct key gets the next index from 0, and a value of
 * @value_size bytes that starts as zeros. Set @value_size and leave the rest zero.
 * Pointers to keys and values are 8-aligned, and hold until the next key is added.
 */
#pragma once

#include "user/base/buffer.h"

struct rt_dict {
	size_t value_size;
	uint32_t count;
	uint32_t slot_count;	  /* a power of two, at least twice @count */
	uint32_t *slots;	  /* index + 1 below the hash's spare bits, or 0 where empty */
	struct rt_buffer entries; /* by index */
	struct rt_buffer bytes;	  /* each entry's value, then its key */
};

/* The key's index, or -ENOENT. */
int rt_dict_find(const struct rt_dict *table, const void *key, size_t size);
/* The key's index, or -ENOMEM. A key was new if its index is the count from before. */
int rt_dict_intern(struct rt_dict *table, const void *key, size_t size);
/* @size may be NULL. */
const void *rt_dict_key(const struct rt_dict *table, uint32_t index, size_t *size);
void *rt_dict_value(const struct rt_dict *table, uint32_t index);
/* For rt_map_sorted(). */
void *rt_dict_sorted(const struct rt_dict *table, size_t size,
		     int (*compare)(const void *, const void *));
/* Leaves the table empty and ready for use. */
void rt_dict_free(struct rt_dict *table);

uint64_t rt_hash(const void *data, size_t size, uint64_t seed);
