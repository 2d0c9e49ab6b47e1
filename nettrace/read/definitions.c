// SPDX-License-Identifier: MIT
/* The trace block, threads, stacks, and the sequence points that end their lives. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "nettrace/read/state.h"

const struct nt_read_stack nt_no_stack;

/* Kept from 1970 to 2106, so that whoever counts it in nanoseconds or in months can. */
static struct timespec take_date(struct rt_cursor *in)
{
	struct tm date = { 0 };
	time_t seconds;

	date.tm_year = (int)rt_take_uint(in, 2) - 1900;
	date.tm_mon = (int)rt_take_uint(in, 2) - 1;
	date.tm_wday = (int)rt_take_uint(in, 2);
	date.tm_mday = (int)rt_take_uint(in, 2);
	date.tm_hour = (int)rt_take_uint(in, 2);
	date.tm_min = (int)rt_take_uint(in, 2);
	date.tm_sec = (int)rt_take_uint(in, 2);
	seconds = timegm(&date);
	return (struct timespec){ MIN(MAX(seconds, 0), UINT32_MAX),
				  (long)(rt_take_uint(in, 2) % 1000) * 1000000 };
}

static const char *take_as_text(struct nt_reader *reader, struct rt_cursor *in)
{
	char text[16];
	int size = snprintf(text, sizeof(text), "%" PRIu32, (uint32_t)rt_take_uint(in, 4));

	return nt_scope_text(reader, &reader->lasting, rt_cursor(text, size));
}

/* The numbers that end an old header get the keys that version 6 has for them. */
static void take_keys(struct nt_reader *reader, struct rt_cursor *in)
{
	static const char *const old_names[] = { "ProcessId", "HardwareThreadCount",
						 "ExpectedCPUSamplingRate" };
	bool old = nt_is_old(reader);
	size_t count = old ? sizeof(old_names) / sizeof(*old_names) : rt_take_uint(in, 4);
	struct nt_key *keys;

	if (count > rt_cursor_left(in) / 2) {
		rt_cursor_fail(in);
		return;
	}
	keys = nt_scope_alloc(reader, &reader->lasting, count * sizeof(*keys));
	for (size_t i = 0; i < count && !reader->ended; i++) {
		keys[i].name = old ? old_names[i] : nt_take_name(reader, in);
		keys[i].value = old ? take_as_text(reader, in) : nt_take_name(reader, in);
	}
	reader->header.keys = keys;
	reader->header.key_count = reader->ended ? 0 : count;
}

const char *nt_header_key(const struct nt_read_header *header, const char *name)
{
	for (size_t i = 0; i < header->key_count; i++)
		if (!strcmp(header->keys[i].name, name))
			return header->keys[i].value;
	return NULL;
}

void nt_read_trace_block(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	struct nt_read_header *header = &reader->header;

	header->start_utc = take_date(&in);
	header->start_ticks = rt_take_uint(&in, 8);
	header->ticks_per_second = rt_take_uint(&in, 8);
	header->pointer_size = rt_take_uint(&in, 4);
	take_keys(reader, &in);
	if (in.failed || !header->ticks_per_second ||
	    (header->pointer_size != 4 && header->pointer_size != 8)) {
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "the trace's header is damaged");
		return;
	}
	if (1000000000 % header->ticks_per_second == 0)
		reader->tick = 1000000000 / header->ticks_per_second;
	reader->scanned = header->start_ticks;
	header->start = nt_nanoseconds(reader, header->start_ticks);
	header->late_names = nt_is_old(reader) || nt_header_key(header, NT_KEY_LATE_NAMES);
	reader->default_pid = nt_header_number(header, "ProcessId");
}

/* The reading goes on, as the count of what was lost follows. */
static void take_thread_key(struct nt_reader *reader, struct rt_cursor *row, uint64_t offset)
{
	struct rt_cursor key = rt_take_string(row), value = rt_take_string(row);

	if (row->failed || rt_cursor_left(&key) != strlen(NT_KEY_CUT) ||
	    memcmp(key.at, NT_KEY_CUT, rt_cursor_left(&key)) != 0)
		return;
	reader->status.ending = NT_CUT;
	reader->status.offset = offset;
	snprintf(reader->status.cause, sizeof(reader->status.cause), "%.*s",
		 (int)rt_cursor_left(&value), (const char *)value.at);
}

static void take_thread_info(struct nt_reader *reader, struct rt_cursor *row, uint64_t offset,
			     struct nt_read_thread *thread)
{
	while (rt_cursor_left(row) && !reader->ended) {
		switch (rt_take_uint(row, 1)) {
		case NT_THREAD_NAME:
			thread->name = nt_scope_text(reader, &reader->threads, rt_take_string(row));
			break;
		case NT_THREAD_PID:
			thread->pid = rt_take_varuint(row);
			break;
		case NT_THREAD_TID:
			thread->tid = rt_take_varuint(row);
			break;
		case NT_THREAD_KEY_VALUE:
			take_thread_key(reader, row, offset);
			break;
		default:
			rt_cursor_fail(row);
		}
	}
}

struct nt_thread_row *nt_define_thread(struct nt_reader *reader, uint64_t index, uint64_t tid)
{
	struct nt_thread_row *row = nt_scope_alloc(reader, &reader->threads, sizeof(*row));

	if (!nt_scope_define(reader, &reader->threads, index, row))
		return NULL;
	row->thread = (struct nt_read_thread){ reader->default_pid, tid, "" };
	return row;
}

static bool read_thread(struct nt_reader *reader, struct rt_cursor row, uint64_t offset)
{
	uint64_t index = rt_take_varuint(&row);
	struct nt_thread_row *thread = nt_scope_find(&reader->threads, index);

	/* Until a sequence point, waiting events may still mean the removed thread. */
	if (thread && !(thread->removed_at && thread->removed_at < reader->point_offset))
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "thread %" PRIu64 " is defined twice", index);
	thread = nt_define_thread(reader, index, 0);
	if (!thread)
		return false;
	thread->blind = reader->blind;
	take_thread_info(reader, &row, offset, &thread->thread);
	return !row.failed || nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed thread row");
}

void nt_read_threads(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);

	while (rt_cursor_left(&in) && !reader->ended) {
		uint64_t offset = nt_offset(block, in.at);

		read_thread(reader, rt_take_sized(&in), offset);
	}
}

struct nt_read_stack *nt_read_stack(struct nt_reader *reader, struct rt_cursor row, uint64_t offset)
{
	size_t width = reader->header.pointer_size,
	       depth = rt_cursor_left(&row) >> (width == 8 ? 3 : 2);
	struct nt_read_stack *stack;

	if (row.failed || depth * width != rt_cursor_left(&row)) {
		nt_reader_stop(reader, NT_DAMAGED, offset, "a malformed stack");
		return NULL;
	}
	stack = nt_scope_alloc(reader, &reader->stacks, sizeof(*stack) + depth * sizeof(uint64_t));
	if (!stack)
		return NULL;
	stack->serial = ++reader->stack_count;
	stack->depth = depth;
	if (width == 8)
		memcpy(stack->frames, row.at, rt_cursor_left(&row));
	for (size_t i = 0; width == 4 && i < depth; i++)
		stack->frames[i] = rt_take_uint(&row, 4);
	return stack;
}

void nt_read_stacks(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	uint64_t first = rt_take_uint(&in, 4), count = rt_take_uint(&in, 4);

	if (in.failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed stack block");
	for (uint64_t id = first; id < first + count && !reader->ended; id++) {
		uint64_t offset = nt_offset(block, in.at);
		struct rt_cursor row = rt_take(&in, rt_take_uint(&in, 4));

		if (nt_scope_find(&reader->stacks, id))
			nt_reader_stop(reader, NT_DAMAGED, offset,
				       "stack %" PRIu64 " is defined twice", id);
		else
			nt_scope_define(reader, &reader->stacks, id,
					nt_read_stack(reader, row, offset));
	}
}

void nt_count_gap(struct nt_reader *reader, struct nt_thread_row *capture, uint32_t sequence,
		  uint64_t ticks)
{
	uint32_t gap = sequence - capture->sequence;
	bool known = capture->blind == reader->blind;

	if (known && gap > INT32_MAX)
		return;
	capture->sequence = sequence;
	capture->blind = reader->blind;
	if (!known || !gap)
		return;
	reader->status.lost += gap;
	if (reader->source.lost)
		reader->source.lost(reader->source.context, nt_time(reader, ticks), gap);
}

/* Takes a thread and the number of its last event. */
static struct nt_thread_row *take_sequence(struct nt_reader *reader,
					   const struct nt_read_block *block, struct rt_cursor *in,
					   uint64_t ticks)
{
	uint64_t offset = nt_offset(block, in->at);
	uint64_t index = nt_is_old(reader) ? rt_take_uint(in, 8) : rt_take_varuint(in);
	uint32_t sequence = nt_is_old(reader) ? rt_take_uint(in, 4) : rt_take_varuint(in);
	struct nt_thread_row *capture = in->failed ? NULL : nt_find_thread(reader, index);

	if (!capture) {
		nt_reader_stop(reader, NT_DAMAGED, offset, "a sequence number of no known thread");
		return NULL;
	}
	nt_count_gap(reader, capture, sequence, ticks);
	return capture;
}

void nt_read_removed_threads(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	struct nt_thread_row *thread;

	while (rt_cursor_left(&in) && (thread = take_sequence(reader, block, &in, reader->scanned)))
		thread->removed_at = block->offset;
}

void nt_read_sequence_point(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);
	uint64_t ticks = rt_take_uint(&in, 8);
	uint32_t count;

	reader->point_flags = nt_is_old(reader) ? 0 : rt_take_uint(&in, 4);
	reader->point_offset = block->offset;
	reader->draining = true;
	count = rt_take_uint(&in, 4);
	if (in.failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed sequence point");
	while (count && take_sequence(reader, block, &in, ticks))
		count--;
}

void nt_pass_sequence_point(struct nt_reader *reader)
{
	reader->draining = false;
	nt_scope_clear(reader, &reader->stacks);
	nt_scope_clear(reader, &reader->labels);
	if (reader->point_flags & NT_FORGET_THREADS)
		nt_scope_clear(reader, &reader->threads);
	if (reader->point_flags & NT_FORGET_METADATA)
		nt_scope_clear(reader, &reader->schemas);
}
