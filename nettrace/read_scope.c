// SPDX-License-Identifier: MIT
/* The memory of definitions, and its limit. */
#include <stdlib.h>

#include "nettrace/read_state.h"

#define OVERHEAD 64 /* of an allocation or a table entry, with room to grow */

static bool charge(struct nt_reader *reader, struct nt_scope *scope, size_t size)
{
	scope->cost += size + OVERHEAD;
	if (reader->lasting.cost + reader->schemas.cost + reader->threads.cost +
		    reader->stacks.cost <=
	    reader->source.max_defined)
		return true;
	return nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes,
			      "its schemas, threads and stacks pass the limit of %zu MB",
			      reader->source.max_defined >> 20);
}

static void *out_of_memory(struct nt_reader *reader)
{
	nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes, "out of memory");
	return NULL;
}

void *nt_scope_alloc(struct nt_reader *reader, struct nt_scope *scope, size_t size)
{
	void **owned;

	if (!charge(reader, scope, size))
		return NULL;
	owned = nt_buffer_extend(&scope->owned, sizeof(*owned));
	if (!owned)
		return out_of_memory(reader);
	*owned = calloc(1, size ?: 1);
	return *owned ?: out_of_memory(reader);
}

const char *nt_scope_text(struct nt_reader *reader, struct nt_scope *scope, struct nt_cursor text)
{
	char *copy = nt_scope_alloc(reader, scope, nt_left(&text) + 1);

	return copy ? memcpy(copy, text.at, nt_left(&text)) : NULL;
}

void **nt_scope_slot(struct nt_reader *reader, struct nt_scope *scope, const void *key, size_t size)
{
	uint32_t known = scope->ids.count;
	int index;

	scope->ids.value_size = sizeof(void *);
	index = nt_table_intern(&scope->ids, key, size);
	if (index < 0)
		return out_of_memory(reader);
	if ((uint32_t)index == known && !charge(reader, scope, 2 * size))
		return NULL;
	return nt_table_value(&scope->ids, index);
}

void *nt_scope_find(const struct nt_scope *scope, uint64_t id)
{
	int index = nt_table_find(&scope->ids, &id, sizeof(id));

	return index < 0 ? NULL : *(void **)nt_table_value(&scope->ids, index);
}

void nt_scope_clear(struct nt_scope *scope)
{
	for (size_t i = 0; i < scope->owned.size / sizeof(void *); i++)
		free(((void **)scope->owned.data)[i]);
	nt_buffer_free(&scope->owned);
	nt_table_free(&scope->ids);
	scope->cost = 0;
}
