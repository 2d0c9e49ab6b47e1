// SPDX-License-Identifier: MIT
/* Version 3 has schemas among its events, a stack in each event, and no sequence numbers. */
#include "nettrace/read/blocks.h"

static bool read_row(struct nt_reader *reader, struct nt_read_block *block, struct nt_cursor *rows,
		     uint64_t *latest)
{
	uint64_t offset = nt_offset(block, rows->at);
	struct nt_cursor in = nt_take(rows, nt_take_uint(rows, 4));
	uint32_t schema = nt_take_uint(&in, 4), tid = nt_take_uint(&in, 4);
	struct nt_entry entry = { .ticks = nt_take_uint(&in, 8), .cpu = NT_NO_CPU };
	const uint8_t *activity = nt_take(&in, 16).at, *related = nt_take(&in, 16).at;
	struct nt_cursor payload = nt_take(&in, nt_take_uint(&in, 4));
	struct nt_cursor stack = nt_take(&in, nt_take_uint(&in, 4));
	bool starts_run = entry.ticks < *latest;

	if (in.failed)
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed event");
	if (!schema)
		return nt_read_schema(reader, payload, offset);
	entry.schema = nt_scope_find(&reader->schemas, schema);
	if (!entry.schema)
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "an event of an undefined schema");
	entry.thread = nt_find_thread(reader, tid);
	entry.stack = nt_left(&stack) ? nt_read_stack(reader, stack, offset) : &nt_no_stack;
	entry.list = nt_old_labels(reader, activity, related);
	entry.payload = payload.at - block->data;
	entry.size = nt_left(&payload);
	*latest = entry.ticks;
	return entry.thread && entry.stack && entry.list &&
	       nt_add_entry(reader, block, &entry, starts_run);
}

/* Its blocks are in time order, so the end of each serves as a sequence point. */
void nt_read_netperf_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct nt_cursor rows = nt_cursor(block->data, block->size);
	uint64_t latest = UINT64_MAX;

	while (nt_left(&rows) && read_row(reader, block, &rows, &latest))
		;
	reader->draining = true;
}
