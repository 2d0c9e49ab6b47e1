// SPDX-License-Identifier: MIT
/* Version 3 has schemas among its events, a stack in each event, and no sequence numbers. */
#include "nettrace/read/blocks.h"

static bool read_row(struct nt_reader *reader, struct nt_read_block *block, struct rt_cursor *rows,
		     int64_t *latest)
{
	uint64_t offset = nt_offset(block, rows->at);
	struct rt_cursor in = rt_take(rows, rt_take_uint(rows, 4));
	uint32_t schema = rt_take_uint(&in, 4), tid = rt_take_uint(&in, 4);
	struct nt_read_event event = { .time = nt_time(reader, rt_take_uint(&in, 8)),
				       .cpu = NT_NO_CPU },
			     *entry;
	const uint8_t *activity = rt_take(&in, 16).at, *related = rt_take(&in, 16).at;
	struct rt_cursor payload = rt_take(&in, rt_take_uint(&in, 4));
	struct rt_cursor stack = rt_take(&in, rt_take_uint(&in, 4));
	const struct nt_thread_row *thread;
	const struct nt_label_list *list;

	if (in.failed)
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed event");
	if (!schema)
		return nt_read_schema(reader, payload, offset);
	event.schema = nt_scope_find(&reader->schemas, schema);
	if (!event.schema)
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "an event of an undefined schema");
	thread = nt_find_thread(reader, tid);
	event.stack = rt_cursor_left(&stack) ? nt_read_stack(reader, stack, offset) : &nt_no_stack;
	list = nt_old_labels(reader, activity, related);
	if (!thread || !event.stack || !list ||
	    !(entry = nt_add_entry(reader, block, event.time < *latest)))
		return false;
	event.thread = &thread->thread;
	event.labels = &list->labels;
	event.payload = payload.at;
	event.size = rt_cursor_left(&payload);
	*entry = event;
	*latest = event.time;
	reader->status.end = MAX(reader->status.end, event.time);
	return true;
}

/* Its blocks are in time order, so the end of each serves as a sequence point. */
void nt_read_netperf_events(struct nt_reader *reader, struct nt_read_block *block)
{
	struct rt_cursor rows = rt_cursor(block->data, block->size);
	int64_t latest = INT64_MAX;

	while (rt_cursor_left(&rows) && read_row(reader, block, &rows, &latest))
		;
	reader->draining = true;
}
