// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

#include "nettrace/clr.h"
#include "nettrace/read/read.h"
#include "nettrace/write/definitions.h"
#include "nettrace/write/run.h"

#define LISTS_START 12 /* the block's header, its first row's number, and its count */

void nt_forget_lists(struct nt_writer *writer)
{
	rt_dict_free(&writer->known_stacks.dict);
	rt_dict_free(&writer->known_labels.dict);
	writer->forgotten_labels += writer->labels.count;
	writer->stacks.count = writer->stacks.emitted = 0;
	writer->labels.count = writer->labels.emitted = 0;
}

/* With @numbered, the block begins with its first row's number and its count of rows. */
static void emit_table(struct nt_writer *writer, struct nt_table *table, enum nt_block kind,
		       bool numbered)
{
	uint32_t header[] = { table->emitted + 1, table->count - table->emitted };

	if (table->count == table->emitted)
		return;
	if (numbered)
		memcpy(table->pending.data + 4, header, sizeof(header));
	nt_end_block(&table->pending, 4, kind);
	nt_emit(writer, table->pending.data, table->pending.size);
	rt_buffer_clear(&table->pending);
	table->emitted = table->count;
}

void nt_emit_tables(struct nt_writer *writer)
{
	emit_table(writer, &writer->schemas, NT_BLOCK_METADATA, false);
	emit_table(writer, &writer->threads, NT_BLOCK_THREAD, false);
	emit_table(writer, &writer->stacks, NT_BLOCK_STACK, true);
	emit_table(writer, &writer->labels, NT_BLOCK_LABEL_LIST, true);
}

/* Opens a row. Returns the size to give end_row(). */
static size_t begin_row(struct nt_table *table, size_t block_header)
{
	size_t before = table->pending.size;

	if (!before)
		rt_put(&table->pending, (uint8_t[LISTS_START]){ 0 }, 4 + block_header);
	return before;
}

/* Returns the row's number. If it is not whole, takes it back and returns 0. */
static uint32_t end_row(struct nt_writer *writer, struct nt_table *table, size_t before)
{
	if (table->pending.failed) {
		table->pending.size = before;
		table->pending.failed = false;
		return 0;
	}
	table->count++;
	if (table->pending.size > NT_BLOCK_FULL)
		nt_emit_tables(writer);
	return table->count;
}

/* Takes @schema's event id, or else the highest that its provider has free. */
static int claim_event_id(struct nt_writer *writer, struct nt_schema *schema)
{
	struct rt_buffer *key = &writer->scratch;

	for (int spare = NT_MAX_EVENT_ID; spare >= 0; schema->id = spare--) {
		uint32_t known = writer->event_ids.count;
		int index;

		if (schema->id > NT_MAX_EVENT_ID && !schema->keep_id)
			continue;
		rt_buffer_clear(key);
		rt_put_uint(key, schema->id, 2);
		rt_put(key, schema->provider, strlen(schema->provider) + 1);
		index = key->failed ? -ENOMEM
				    : rt_dict_intern(&writer->event_ids, key->data, key->size);
		if (index < 0 || (uint32_t)index == known || schema->keep_id)
			return MIN(index, 0);
	}
	return -ENOSPC;
}

const char *nt_writer_provider(const struct nt_writer *writer, uint32_t index)
{
	const struct rt_dict *ids = &writer->event_ids;

	return index < ids->count ? (const char *)rt_dict_key(ids, index, NULL) + 2 : NULL;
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

static int add_schema(struct nt_writer *writer, struct nt_schema *schema,
		      struct nt_known_schema *known)
{
	struct nt_table *table = &writer->schemas;
	int err = claim_event_id(writer, schema);
	size_t before, row;

	if (err)
		return err;
	before = begin_row(table, 2);
	row = rt_begin_sized(&table->pending);
	rt_put_varuint(&table->pending, table->count + 1);
	nt_put_schema(&table->pending, schema);
	rt_end_sized(&table->pending, row);
	*known = (struct nt_known_schema){ end_row(writer, table, before), schema->id };
	return known->number ? 0 : -ENOMEM;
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

int nt_writer_schema(struct nt_writer *writer, struct nt_schema *schema)
{
	struct rt_buffer *key = &writer->scratch;
	struct nt_known_schema *known;
	int err;

	if (is_too_deep(schema))
		return -E2BIG;
	rt_buffer_clear(key);
	nt_put_schema(key, schema);
	known = key->failed ? NULL : rt_map_put(&writer->known_schemas, key->data, key->size);
	err = !known ? -ENOMEM : known->number ? 0 : add_schema(writer, schema, known);
	if (err)
		return err;
	schema->id = known->event_id;
	return (int)known->number | (is_naming(schema->provider) ? NT_SCHEMA_NAMING : 0);
}

void nt_writer_skip_schemas(struct nt_writer *writer, uint32_t base)
{
	writer->schemas.count = writer->schemas.emitted = base;
}

uint32_t nt_add_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	size_t before = begin_row(&writer->threads, 0);

	nt_put_thread(&writer->threads.pending, writer->threads.count + 1, pid, tid, name);
	return end_row(writer, &writer->threads, before);
}

static struct nt_known_thread *find_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid)
{
	return rt_map_put(&writer->known_threads, (uint32_t[]){ pid, tid }, 8);
}

void nt_writer_name_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	struct nt_known_thread *thread = find_thread(writer, pid, tid);

	if (!thread || !strncmp(thread->name, name, sizeof(thread->name) - 1))
		return;
	/* A row cannot be redefined, but a thread may have several. */
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->number = writer->last_thread_row = 0;
}

uint32_t nt_intern_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid)
{
	struct nt_known_thread *thread = find_thread(writer, pid, tid);

	if (!thread)
		return 0;
	thread->number = thread->number ?: nt_add_thread(writer, pid, tid, thread->name);
	writer->last_thread = (uint64_t)pid << 32 | tid;
	return writer->last_thread_row = thread->number;
}

uint32_t nt_intern_stack(struct nt_writer *writer, const uint64_t *stack, size_t depth)
{
	size_t kept = MIN(depth, NT_MAX_FRAMES), before;
	uint32_t *number = rt_map_put(&writer->known_stacks, stack, kept * sizeof(*stack));

	if (!number || *number)
		return number ? *number : 0;
	before = begin_row(&writer->stacks, 8);
	nt_put_stack(&writer->stacks.pending, stack, kept, writer->narrow);
	return *number = end_row(writer, &writer->stacks, before);
}

bool nt_reserve_labels(struct nt_writer *writer, size_t room)
{
	struct rt_buffer *pending = &writer->labels.pending;

	if (!rt_buffer_reserve(pending, LISTS_START + room))
		return false;
	pending->size = pending->size ?: LISTS_START;
	return true;
}

uint32_t nt_intern_labels(struct nt_writer *writer, const struct rt_buffer *list)
{
	uint32_t *number;
	uint8_t *at;

	/* With the rows that wait, it must fit a block. */
	if (list->failed || list->size >= (1 << 24) - 2 * NT_BLOCK_FULL)
		return 0;
	number = rt_map_put(&writer->known_labels, list->data, list->size);
	if (number && !*number && (at = nt_writer_begin_labels(writer, list->size))) {
		nt_writer_end_labels(writer, mempcpy(at, list->data, list->size));
		*number = writer->labels.count;
	}
	return number ? *number : 0;
}
