// SPDX-License-Identifier: MIT
/*
 * Version 3 has schemas among its events and a stack in each, and its blocks are in time order.
 * A block is rewritten as one of version 4, which a sequence point follows.
 */
#include <errno.h>
#include <stdlib.h>

#include "nettrace/read_rows.h"

#define ACTIVITIES_SIZE 32
#define MIN_ROW 60
#define MAX_GROWTH 16 /* of a row */

struct rewriter {
	struct nt_reader *reader;
	uint8_t *at;
	uint64_t ticks;
	uint32_t stacks;
};

struct row {
	uint32_t schema, tid;
	uint64_t ticks;
	struct nt_cursor activities, payload, stack;
};

static bool take_row(struct nt_cursor *block, struct row *row)
{
	struct nt_cursor in = nt_take(block, nt_take_uint(block, 4));

	row->schema = nt_take_uint(&in, 4);
	row->tid = nt_take_uint(&in, 4);
	row->ticks = nt_take_uint(&in, 8);
	row->activities = nt_take(&in, ACTIVITIES_SIZE);
	row->payload = nt_take(&in, nt_take_uint(&in, 4));
	row->stack = nt_take(&in, nt_take_uint(&in, 4));
	return !in.failed;
}

static void put_row(struct rewriter *out, const struct row *row)
{
	/* With one capture thread, 0, whose sequence has no gap. */
	uint8_t *at = out->at;

	*at++ = NT_ROW_METADATA | NT_ROW_CAPTURE | NT_ROW_THREAD | NT_ROW_STACK |
		NT_OLD_ROW_ACTIVITY | NT_OLD_ROW_RELATED | NT_ROW_SIZE;
	at = nt_encode_varuint(at, row->schema);
	at = nt_encode_varuint(at, 0);
	at = nt_encode_varuint(at, 0);
	at = nt_encode_varuint(at, NT_NO_CPU);
	at = nt_encode_varuint(at, row->tid);
	at = nt_encode_varuint(at, nt_left(&row->stack) ? out->stacks : 0);
	at = nt_encode_varuint(at, row->ticks - out->ticks);
	at = mempcpy(at, row->activities.at, ACTIVITIES_SIZE);
	at = nt_encode_varuint(at, nt_left(&row->payload));
	out->at = mempcpy(at, row->payload.at, nt_left(&row->payload));
	out->ticks = row->ticks;
}

static bool rewrite_row(struct rewriter *out, struct nt_cursor *in, uint64_t offset)
{
	struct nt_reader *reader = out->reader;
	struct row row;

	if (!take_row(in, &row))
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed event");
	if (!row.schema)
		return nt_read_schema(reader, row.payload, offset);
	if (!nt_scope_find(&reader->schemas, row.schema))
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "an event of an undefined schema");
	if (nt_left(&row.stack) && !nt_read_stack(reader, ++out->stacks, row.stack, offset))
		return false;
	put_row(out, &row);
	return true;
}

void nt_read_netperf_events(struct nt_reader *reader, const struct nt_read_block *block)
{
	static const uint8_t header[NT_EVENT_BLOCK_HEADER] = { NT_EVENT_BLOCK_HEADER, 0,
							       NT_EVENT_BLOCK_COMPRESSED };
	struct nt_cursor in = nt_cursor(block->data, block->size);
	struct nt_read_block *copy = malloc(sizeof(*copy) + sizeof(header) + block->size +
					    block->size / MIN_ROW * MAX_GROWTH);
	struct rewriter out = { .reader = reader };

	if (!copy) {
		nt_reader_fail(reader, -ENOMEM);
		return;
	}
	*copy = (struct nt_read_block){ .offset = block->offset, .old = true };
	out.at = mempcpy(copy->data, header, sizeof(header));
	while (nt_left(&in) && rewrite_row(&out, &in, nt_offset(block, in.at)))
		;
	copy->size = out.at - copy->data;
	nt_read_events(reader, copy);
	reader->draining = true;
	if (!copy->users)
		free(copy);
}
