// SPDX-License-Identifier: MIT
/* The memory of definitions, and its limit. */
#include <errno.h>
#include <stdlib.h>

#include "nettrace/read/state.h"

#define OVERHEAD 64 /* of a table entry, with room to grow */
#define CHUNK (32 << 10)
#define MAX_LEAP 1024 /* from one dense id to the next */

static bool charge(struct nt_reader *reader, struct nt_scope *scope, size_t size)
{
	scope->cost += size;
	reader->defined += size;
	if (reader->defined <= reader->source.max_defined)
		return true;
	return nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes,
			      "its schemas, threads and stacks pass the limit of %zu MB",
			      reader->source.max_defined >> 20);
}

static void *out_of_memory(struct nt_reader *reader)
{
	nt_reader_fail(reader, -ENOMEM);
	return NULL;
}

static void *add_chunk(struct nt_reader *reader, struct nt_scope *scope, size_t size)
{
	void **chunk = rt_extend(&scope->chunks, 1);

	if (chunk)
		*chunk = calloc(1, size);
	return chunk && *chunk ? *chunk : out_of_memory(reader);
}

void *nt_scope_alloc(struct nt_reader *reader, struct nt_scope *scope, size_t size)
{
	size = (size + 7) & ~(size_t)7;
	/* The extra eighth covers what is left unused at the end of a chunk. */
	if (!charge(reader, scope, size + size / 8))
		return NULL;
	if (size > CHUNK / 10)
		return add_chunk(reader, scope, size);
	if (size >= scope->room_size) {
		scope->room = add_chunk(reader, scope, CHUNK);
		scope->room_size = scope->room ? CHUNK : 0;
		if (!scope->room)
			return NULL;
	}
	scope->room += size;
	scope->room_size -= size;
	return scope->room - size;
}

const char *nt_scope_text(struct nt_reader *reader, struct nt_scope *scope, struct rt_cursor text)
{
	char *copy = nt_scope_alloc(reader, scope, rt_cursor_left(&text) + 1);

	return copy ? memcpy(copy, text.at, rt_cursor_left(&text)) : NULL;
}

void **nt_scope_slot(struct nt_reader *reader, struct nt_scope *scope, const void *key, size_t size)
{
	uint32_t known = scope->ids.count;
	int index;

	scope->ids.value_size = sizeof(void *);
	index = rt_dict_intern(&scope->ids, key, size);
	if (index < 0)
		return out_of_memory(reader);
	if ((uint32_t)index == known && !charge(reader, scope, 2 * size + OVERHEAD))
		return NULL;
	return rt_dict_value(&scope->ids, index);
}

static void **dense_slot(struct nt_reader *reader, struct nt_scope *scope, size_t id)
{
	size_t count = rt_count(&scope->dense);

	if (id >= count && !charge(reader, scope, 2 * (id + 1 - count) * sizeof(void *)))
		return NULL;
	return rt_grow_to(&scope->dense, id) ?: out_of_memory(reader);
}

bool nt_scope_define(struct nt_reader *reader, struct nt_scope *scope, uint64_t id, void *value)
{
	void **slot;

	if (!value)
		return false;
	slot = id < rt_count(&scope->dense) + MAX_LEAP
		       ? dense_slot(reader, scope, id)
		       : nt_scope_slot(reader, scope, &id, sizeof(id));
	if (slot)
		*slot = value;
	scope->recent[id % NT_RECENT_IDS].value = NULL;
	return slot;
}

void *nt_scope_find_sparse(struct nt_scope *scope, uint64_t id)
{
	int index = scope->ids.count ? rt_dict_find(&scope->ids, &id, sizeof(id)) : -ENOENT;

	if (index < 0)
		return NULL;
	scope->recent[id % NT_RECENT_IDS].id = id;
	return scope->recent[id % NT_RECENT_IDS].value =
		       *(void **)rt_dict_value(&scope->ids, index);
}

void nt_scope_clear(struct nt_reader *reader, struct nt_scope *scope)
{
	rt_each(chunk, &scope->chunks)
		free(*chunk);
	rt_vector_free(&scope->chunks);
	rt_vector_free(&scope->dense);
	rt_dict_free(&scope->ids);
	reader->defined -= scope->cost;
	*scope = (struct nt_scope){ 0 };
}
