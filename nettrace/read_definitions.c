// SPDX-License-Identifier: MIT
/* The trace block, threads, stacks, and the sequence points that end their lives. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "nettrace/read_state.h"

static struct timespec take_date(struct nt_cursor *in)
{
	struct tm date = { 0 };

	date.tm_year = (int)nt_take_uint(in, 2) - 1900;
	date.tm_mon = (int)nt_take_uint(in, 2) - 1;
	date.tm_wday = (int)nt_take_uint(in, 2);
	date.tm_mday = (int)nt_take_uint(in, 2);
	date.tm_hour = (int)nt_take_uint(in, 2);
	date.tm_min = (int)nt_take_uint(in, 2);
	date.tm_sec = (int)nt_take_uint(in, 2);
	return (struct timespec){ timegm(&date), (long)(nt_take_uint(in, 2) % 1000) * 1000000 };
}

static void take_keys(struct nt_reader *reader, struct nt_cursor *in)
{
	size_t count = nt_take_uint(in, 4);
	struct nt_key *keys;

	if (count > nt_left(in) / 2) {
		nt_cursor_fail(in);
		return;
	}
	keys = nt_scope_alloc(reader, &reader->lasting, count * sizeof(*keys));
	for (size_t i = 0; i < count && !reader->ended; i++) {
		keys[i].name = nt_scope_text(reader, &reader->lasting, nt_take_string(in));
		keys[i].value = nt_scope_text(reader, &reader->lasting, nt_take_string(in));
		if (!reader->ended && !strcmp(keys[i].name, "ProcessId"))
			reader->default_pid = strtoull(keys[i].value, NULL, 10);
	}
	reader->header.keys = keys;
	reader->header.key_count = reader->ended ? 0 : count;
}

void nt_read_trace_block(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct nt_cursor in = nt_cursor(block->data, block->size);
	struct nt_read_header *header = &reader->header;

	header->start_utc = take_date(&in);
	header->start_ticks = nt_take_uint(&in, 8);
	header->ticks_per_second = nt_take_uint(&in, 8);
	header->pointer_size = nt_take_uint(&in, 4);
	take_keys(reader, &in);
	if (in.failed || !header->ticks_per_second ||
	    (header->pointer_size != 4 && header->pointer_size != 8))
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "the trace's header is damaged");
	else
		header->start = nt_nanoseconds(header, (int64_t)header->start_ticks);
}

/* The reading goes on, as the count of what was lost follows. */
static void take_thread_key(struct nt_reader *reader, struct nt_cursor *row, uint64_t offset)
{
	struct nt_cursor key = nt_take_string(row), value = nt_take_string(row);

	if (row->failed || nt_left(&key) != strlen(NT_KEY_CUT) ||
	    memcmp(key.at, NT_KEY_CUT, nt_left(&key)) != 0)
		return;
	reader->status.ending = NT_CUT;
	reader->status.offset = offset;
	snprintf(reader->status.cause, sizeof(reader->status.cause), "%.*s", (int)nt_left(&value),
		 (const char *)value.at);
}

static void take_thread_info(struct nt_reader *reader, struct nt_cursor *row, uint64_t offset,
			     struct nt_read_thread *thread)
{
	*thread = (struct nt_read_thread){ .pid = reader->default_pid, .name = "" };
	while (nt_left(row) && !reader->ended) {
		switch (nt_take_uint(row, 1)) {
		case NT_THREAD_NAME:
			thread->name = nt_scope_text(reader, &reader->threads, nt_take_string(row));
			break;
		case NT_THREAD_PID:
			thread->pid = nt_take_varuint(row);
			break;
		case NT_THREAD_TID:
			thread->tid = nt_take_varuint(row);
			break;
		case NT_THREAD_KEY_VALUE:
			take_thread_key(reader, row, offset);
			break;
		default:
			nt_cursor_fail(row);
		}
	}
}

static bool read_thread(struct nt_reader *reader, struct nt_cursor row, uint64_t offset)
{
	uint64_t index = nt_take_varuint(&row);
	struct nt_thread_row *thread = nt_scope_find(&reader->threads, index);
	void **slot;

	/* Until a sequence point, waiting events may still mean the removed thread. */
	if (thread && !(thread->removed_at && thread->removed_at < reader->point_offset))
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "thread %" PRIu64 " is defined twice", index);
	thread = nt_scope_alloc(reader, &reader->threads, sizeof(*thread));
	slot = nt_scope_slot(reader, &reader->threads, &index, sizeof(index));
	if (!thread || !slot)
		return false;
	*slot = thread;
	take_thread_info(reader, &row, offset, &thread->thread);
	return !row.failed || nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed thread row");
}

void nt_read_threads(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct nt_cursor in = nt_cursor(block->data, block->size);

	while (nt_left(&in) && !reader->ended) {
		uint64_t offset = nt_offset(block, in.at);

		read_thread(reader, nt_take_sized(&in), offset);
	}
}

static bool read_stack(struct nt_reader *reader, uint64_t id, struct nt_cursor row, uint64_t offset)
{
	size_t width = reader->header.pointer_size, depth = nt_left(&row) / width;
	struct nt_read_stack *stack;
	void **slot;

	if (row.failed || nt_left(&row) % width)
		return nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed stack");
	stack = nt_scope_alloc(reader, &reader->stacks, sizeof(*stack) + depth * sizeof(uint64_t));
	slot = nt_scope_slot(reader, &reader->stacks, &id, sizeof(id));
	if (!stack || !slot)
		return false;
	if (*slot)
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "stack %" PRIu64 " is defined twice", id);
	*slot = stack;
	while (stack->depth < depth)
		stack->frames[stack->depth++] =
			width == 8 ? nt_take_uint(&row, 8) : nt_take_uint(&row, 4);
	return true;
}

void nt_read_stacks(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct nt_cursor in = nt_cursor(block->data, block->size);
	uint64_t first = nt_take_uint(&in, 4), count = nt_take_uint(&in, 4);

	if (in.failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed stack block");
	for (uint64_t i = 0; i < count && !reader->ended; i++) {
		uint64_t offset = nt_offset(block, in.at);

		read_stack(reader, first + i, nt_take(&in, nt_take_uint(&in, 4)), offset);
	}
}

/* Takes a thread and the number of its last event. */
static struct nt_thread_row *take_sequence(struct nt_reader *reader,
					   const struct nt_read_block *block, struct nt_cursor *in)
{
	uint64_t offset = nt_offset(block, in->at);
	struct nt_thread_row *capture = nt_scope_find(&reader->threads, nt_take_varuint(in));
	uint32_t sequence = nt_take_varuint(in);

	if (in->failed || !capture) {
		nt_reader_stop(reader, NT_DAMAGED, offset, "a sequence number of no known thread");
		return NULL;
	}
	nt_count_gap(reader, capture, sequence);
	return capture;
}

void nt_read_removed_threads(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct nt_cursor in = nt_cursor(block->data, block->size);
	struct nt_thread_row *thread;

	while (nt_left(&in) && (thread = take_sequence(reader, block, &in)))
		thread->removed_at = block->offset;
}

void nt_read_sequence_point(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct nt_cursor in = nt_cursor(block->data, block->size);
	uint32_t count;

	nt_take(&in, 8); /* its time */
	reader->point_flags = nt_take_uint(&in, 4);
	reader->point_offset = block->offset;
	reader->draining = true;
	count = nt_take_uint(&in, 4);
	if (in.failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed sequence point");
	while (count && take_sequence(reader, block, &in))
		count--;
}

void nt_pass_sequence_point(struct nt_reader *reader)
{
	reader->draining = false;
	nt_scope_clear(&reader->stacks);
	if (reader->point_flags & NT_FORGET_THREADS)
		nt_scope_clear(&reader->threads);
	if (reader->point_flags & NT_FORGET_METADATA)
		nt_scope_clear(&reader->schemas);
}
