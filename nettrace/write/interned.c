// SPDX-License-Identifier: MIT
#include "nettrace/write/interned.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "nettrace/clr.h"
#include "nettrace/read/read.h"
#include "nettrace/write/definitions.h"

#define BLOCK_FULL (32 << 10) /* keeps blocks far below the format's 16 MB */

struct schema {
	uint32_t event_id;
	bool written;
};

struct thread {
	uint32_t index; /* 0 until it needs a row */
	char name[60];
};

void nt_interned_init(struct nt_interned *interned, struct nt_output *output, bool narrow)
{
	*interned = (struct nt_interned){ .output = output,
					  .narrow = narrow,
					  .schemas.value_size = sizeof(struct schema),
					  .threads.value_size = sizeof(struct thread),
					  .labels.table.value_size = sizeof(uint32_t) };
}

static void forget_lists(struct nt_lists *lists)
{
	rt_dict_free(&lists->table);
	lists->forgotten += lists->count;
	lists->count = 0;
}

void nt_interned_forget_lists(struct nt_interned *interned)
{
	forget_lists(&interned->stacks);
	forget_lists(&interned->labels);
}

void nt_interned_forget_threads(struct nt_interned *interned, bool keep_names)
{
	if (!keep_names)
		rt_dict_free(&interned->threads);
	for (uint32_t i = 0; i < interned->threads.count; i++)
		((struct thread *)rt_dict_value(&interned->threads, i))->index = 0;
	interned->thread_rows = interned->last_thread_index = 0;
}

void nt_interned_free(struct nt_interned *interned)
{
	nt_interned_forget_lists(interned);
	nt_interned_forget_threads(interned, false);
	rt_dict_free(&interned->schemas);
	rt_dict_free(&interned->event_ids);
	rt_buffer_free(&interned->scratch);
	rt_buffer_free(&interned->new_schemas.rows);
	rt_buffer_free(&interned->new_threads.rows);
	rt_buffer_free(&interned->stacks.pending.rows);
	rt_buffer_free(&interned->labels.pending.rows);
}

static void emit_pending(struct nt_output *output, struct nt_pending *pending, enum nt_block kind)
{
	if (!pending->count)
		return;
	nt_end_block(&pending->rows, 4, kind);
	nt_emit(output, pending->rows.data, pending->rows.size);
	rt_buffer_clear(&pending->rows);
	pending->count = 0;
}

static void emit_lists(struct nt_output *output, struct nt_lists *lists, enum nt_block kind)
{
	uint32_t count = lists->pending.count, header[] = { lists->count - count + 1, count };

	if (count)
		memcpy(lists->pending.rows.data + 4, header, sizeof(header));
	emit_pending(output, &lists->pending, kind);
}

void nt_interned_flush(struct nt_interned *interned)
{
	emit_pending(interned->output, &interned->new_schemas, NT_BLOCK_METADATA);
	emit_pending(interned->output, &interned->new_threads, NT_BLOCK_THREAD);
	emit_lists(interned->output, &interned->stacks, NT_BLOCK_STACK);
	emit_lists(interned->output, &interned->labels, NT_BLOCK_LABEL_LIST);
}

/* Opens a row. Returns the size to give end_row(). */
static size_t begin_row(struct nt_pending *pending, size_t block_header)
{
	size_t before = pending->rows.size;

	if (!before)
		rt_put(&pending->rows, (uint8_t[12]){ 0 }, 4 + block_header);
	return before;
}

/* Keeps the row if it is whole and @wanted. */
static bool end_row(struct nt_interned *interned, struct nt_pending *pending, size_t before,
		    bool wanted)
{
	bool kept = wanted && !pending->rows.failed;

	if (!kept)
		pending->rows.size = before;
	pending->rows.failed = false;
	pending->count += kept;
	if (pending->rows.size > BLOCK_FULL)
		nt_interned_flush(interned);
	return kept;
}

/* Takes @schema's event id, or else the highest that its provider has free. */
static int claim_event_id(struct nt_interned *interned, struct nt_schema *schema)
{
	struct rt_buffer *key = &interned->scratch;

	for (int spare = NT_MAX_EVENT_ID; spare >= 0; schema->id = spare--) {
		uint32_t known = interned->event_ids.count;
		int index;

		if (schema->id > NT_MAX_EVENT_ID && !schema->keep_id)
			continue;
		rt_buffer_clear(key);
		rt_put_uint(key, schema->id, 2);
		rt_put(key, schema->provider, strlen(schema->provider) + 1);
		index = key->failed ? -ENOMEM
				    : rt_dict_intern(&interned->event_ids, key->data, key->size);
		if (index < 0 || (uint32_t)index == known || schema->keep_id)
			return MIN(index, 0);
	}
	return -ENOSPC;
}

static bool is_naming(const char *provider)
{
	static const char *const providers[] = { NT_PROVIDER_SYSTEM, NT_PROVIDER_CLR,
						 NT_PROVIDER_CLR_RUNDOWN, NT_PROVIDER_PIPE,
						 NT_PROVIDER_CODE };

	for (size_t i = 0; i < sizeof(providers) / sizeof(*providers); i++)
		if (!strcmp(provider, providers[i]))
			return true;
	return false;
}

static int add_schema(struct nt_interned *interned, struct nt_schema *schema, uint32_t index)
{
	struct nt_pending *pending = &interned->new_schemas;
	int err = claim_event_id(interned, schema);
	size_t before, row;

	if (err)
		return err;
	before = begin_row(pending, 2);
	row = rt_begin_sized(&pending->rows);
	rt_put_varuint(&pending->rows, interned->schema_base + index + 1);
	nt_put_schema(&pending->rows, schema);
	rt_end_sized(&pending->rows, row);
	return end_row(interned, pending, before, true) ? 0 : -ENOMEM;
}

/* Such a schema would end the reading of the whole trace. */
static bool is_too_deep(const struct nt_schema *schema)
{
	for (size_t i = 0, depth = 1; i < schema->field_count; i++) {
		if (depth + (schema->fields[i].type == NT_ARRAY) > NT_READ_MAX_NESTING)
			return true;
		depth += schema->fields[i].type == NT_OBJECT;
	}
	return false;
}

int nt_intern_schema(struct nt_interned *interned, struct nt_schema *schema)
{
	struct rt_buffer *key = &interned->scratch;
	struct schema *known;
	int index, err;

	if (is_too_deep(schema))
		return -E2BIG;
	rt_buffer_clear(key);
	nt_put_schema(key, schema);
	index = key->failed ? -ENOMEM : rt_dict_intern(&interned->schemas, key->data, key->size);
	if (index < 0)
		return index;
	known = rt_dict_value(&interned->schemas, index);
	if (!known->written) {
		err = add_schema(interned, schema, index);
		if (err)
			return err;
		*known = (struct schema){ schema->id, true };
	}
	schema->id = known->event_id;
	return (int)(interned->schema_base + index + 1) |
	       (is_naming(schema->provider) ? NT_SCHEMA_NAMING : 0);
}

uint32_t nt_interned_add_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid,
				const char *name)
{
	size_t before = begin_row(&interned->new_threads, 0);

	nt_put_thread(&interned->new_threads.rows, interned->thread_rows + 1, pid, tid, name);
	return end_row(interned, &interned->new_threads, before, true) ? ++interned->thread_rows
								       : 0;
}

static struct thread *find_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid)
{
	int index = rt_dict_intern(&interned->threads, (uint32_t[]){ pid, tid }, 8);

	return index < 0 ? NULL : rt_dict_value(&interned->threads, index);
}

void nt_interned_name_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid,
			     const char *name)
{
	struct thread *thread = find_thread(interned, pid, tid);

	if (!thread || !strncmp(thread->name, name, sizeof(thread->name) - 1))
		return;
	/* A row cannot be redefined, but a thread may have several. */
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->index = interned->last_thread_index = 0;
}

uint32_t nt_intern_other_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid)
{
	struct thread *thread = find_thread(interned, pid, tid);

	if (!thread)
		return 0;
	if (!thread->index)
		thread->index = nt_interned_add_thread(interned, pid, tid, thread->name);
	interned->last_thread = (uint64_t)pid << 32 | tid;
	return interned->last_thread_index = thread->index;
}

/* As end_row(), but returns the list's number, or 0. */
static uint32_t end_list(struct nt_interned *interned, struct nt_lists *lists, size_t before,
			 bool wanted)
{
	lists->count += wanted && !lists->pending.rows.failed;
	return end_row(interned, &lists->pending, before, wanted) ? lists->count : 0;
}

uint32_t nt_interned_add_stack(struct nt_interned *interned, const uint64_t *stack, size_t depth)
{
	struct nt_lists *stacks = &interned->stacks;
	size_t before = begin_row(&stacks->pending, 8);

	nt_put_stack(&stacks->pending.rows, stack, depth, interned->narrow);
	return end_list(interned, stacks, before,
			!stacks->pending.rows.failed &&
				rt_dict_intern(&stacks->table, stack, depth * sizeof(*stack)) >= 0);
}

uint8_t *nt_interned_begin_labels(struct nt_interned *interned, size_t room)
{
	struct nt_pending *pending = &interned->labels.pending;
	size_t before = begin_row(pending, 8);
	uint8_t *at = rt_buffer_extend(&pending->rows, room);

	if (!pending->rows.failed)
		return at;
	end_row(interned, pending, before, false);
	return NULL;
}

uint32_t nt_interned_end_labels(struct nt_interned *interned, const uint8_t *end)
{
	struct nt_lists *labels = &interned->labels;

	labels->pending.rows.size = end - labels->pending.rows.data;
	return end_list(interned, labels, 0, true);
}

uint32_t nt_intern_labels(struct nt_interned *interned, const struct nt_labels *labels)
{
	const struct rt_buffer *list = &labels->bytes;
	uint32_t *number;
	uint8_t *at;
	int index;

	/* With the rows that wait, it must fit a block. */
	if (list->failed || list->size >= (1 << 24) - 2 * BLOCK_FULL)
		return 0;
	index = rt_dict_intern(&interned->labels.table, list->data, list->size);
	if (index < 0)
		return 0;
	number = rt_dict_value(&interned->labels.table, index);
	if (!*number && (at = nt_interned_begin_labels(interned, list->size)))
		*number = nt_interned_end_labels(interned, mempcpy(at, list->data, list->size));
	return *number;
}
