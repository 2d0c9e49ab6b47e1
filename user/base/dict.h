/* SPDX-License-Identifier: MIT */
/*
 * Interns byte strings: each distinct key gets the next index from 0, and a value of
 * @value_size bytes that starts as zeros. Set @value_size and leave the rest zero.
 * Pointers to keys and values are 8-aligned, and hold until the next key is added.
 */
#pragma once

#include "user/base/buffer.h"

struct nt_table {
	size_t value_size;
	uint32_t count;
	uint32_t slot_count;	  /* a power of two, at least twice @count */
	uint32_t *slots;	  /* index + 1 below the hash's spare bits, or 0 where empty */
	struct nt_buffer entries; /* by index */
	struct nt_buffer bytes;	  /* each entry's value, then its key */
};

/* The key's index, or -ENOENT. */
int nt_table_find(const struct nt_table *table, const void *key, size_t size);
/* The key's index, or -ENOMEM. A key was new if its index is the count from before. */
int nt_table_intern(struct nt_table *table, const void *key, size_t size);
/* @size may be NULL. */
const void *nt_table_key(const struct nt_table *table, uint32_t index, size_t *size);
void *nt_table_value(const struct nt_table *table, uint32_t index);
/* Leaves the table empty and ready for use. */
void nt_table_free(struct nt_table *table);

uint64_t nt_hash(const void *data, size_t size, uint64_t seed);
