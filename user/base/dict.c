// SPDX-License-Identifier: MIT
#include "user/base/dict.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct entry {
	size_t offset;
	uint32_t size;
	uint32_t hash;
};

static size_t align8(size_t size)
{
	return (size + 7) & ~(size_t)7;
}

static uint64_t mix(uint64_t value)
{
	__uint128_t product = (__uint128_t)value * 0x9e3779b97f4a7c15;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t rt_hash(const void *data, size_t size, uint64_t seed)
{
	const uint8_t *at = data;
	uint64_t hash = mix(seed + size), word;

	for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
		memcpy(&word, at, sizeof(word));
		hash = mix(hash ^ word);
	}
	for (word = 0; size; size--)
		word = word << 8 | *at++;
	return mix(hash ^ word);
}

static struct entry *entry_at(const struct rt_dict *table, uint32_t index)
{
	return (struct entry *)table->entries.data + index;
}

void *rt_dict_value(const struct rt_dict *table, uint32_t index)
{
	return table->bytes.data + entry_at(table, index)->offset;
}

const void *rt_dict_key(const struct rt_dict *table, uint32_t index, size_t *size)
{
	if (size)
		*size = entry_at(table, index)->size;
	return (uint8_t *)rt_dict_value(table, index) + align8(table->value_size);
}

static int lookup(const struct rt_dict *table, const void *key, size_t size, uint32_t hash)
{
	uint32_t mask = table->slot_count - 1;

	if (!table->count)
		return -ENOENT;
	for (uint32_t slot = hash & mask; table->slots[slot]; slot = (slot + 1) & mask) {
		uint32_t index = (table->slots[slot] & mask) - 1;

		/* Most other keys are told by the slot alone, which saves a cache miss. */
		if ((table->slots[slot] ^ hash) <= mask && entry_at(table, index)->size == size &&
		    (!size || !memcmp(rt_dict_key(table, index, NULL), key, size)))
			return (int)index;
	}
	return -ENOENT;
}

static void place(struct rt_dict *table, uint32_t index)
{
	uint32_t mask = table->slot_count - 1, hash = entry_at(table, index)->hash,
		 slot = hash & mask;

	while (table->slots[slot])
		slot = (slot + 1) & mask;
	table->slots[slot] = (hash & ~mask) | (index + 1);
}

static int grow(struct rt_dict *table)
{
	uint32_t slot_count = table->slot_count ? 2 * table->slot_count : 64;
	uint32_t *slots = slot_count ? calloc(slot_count, sizeof(*slots)) : NULL;

	if (!slots)
		return -ENOMEM;
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (uint32_t index = 0; index < table->count; index++)
		place(table, index);
	return 0;
}

int rt_dict_find(const struct rt_dict *table, const void *key, size_t size)
{
	return lookup(table, key, size, rt_hash(key, size, 0));
}

int rt_dict_intern(struct rt_dict *table, const void *key, size_t size)
{
	struct entry entry = { table->bytes.size, size, rt_hash(key, size, 0) };
	size_t value_size = align8(table->value_size);
	int index = lookup(table, key, size, entry.hash);
	uint8_t *bytes;

	if (index >= 0)
		return index;
	if (table->count >= table->slot_count / 2 && grow(table))
		return -ENOMEM;
	bytes = rt_buffer_extend(&table->bytes, value_size + align8(size));
	if (!bytes || !rt_buffer_extend(&table->entries, sizeof(entry)))
		return -ENOMEM;
	memset(bytes, 0, value_size);
	if (size)
		memcpy(bytes + value_size, key, size);
	*entry_at(table, table->count) = entry;
	place(table, table->count);
	return (int)table->count++;
}

void *rt_dict_sorted(const struct rt_dict *table, size_t size,
		     int (*compare)(const void *, const void *))
{
	uint8_t *values = calloc((size_t)table->count + 1, size);

	if (!values)
		return NULL;
	for (uint32_t i = 0; i < table->count; i++)
		memcpy(values + i * size, rt_dict_value(table, i), size);
	qsort(values, table->count, size, compare);
	return values;
}

void rt_dict_free(struct rt_dict *table)
{
	free(table->slots);
	rt_buffer_free(&table->entries);
	rt_buffer_free(&table->bytes);
	*table = (struct rt_dict){ .value_size = table->value_size };
}
