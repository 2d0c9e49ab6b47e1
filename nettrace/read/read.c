// SPDX-License-Identifier: MIT
/* The input, its blocks, and how it ends. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "nettrace/read/blocks.h"

#define LARGE (16 << 10) /* a block that is worth a read of its own */
#define BLOCK_START 64	 /* holds an event block's header, and that of its first row */

bool nt_reader_stop(struct nt_reader *reader, enum nt_ending ending, uint64_t offset,
		    const char *format, ...)
{
	struct nt_read_status *status = &reader->status;
	va_list arguments;

	reader->ended = true;
	if (status->ending != NT_READING)
		return false;
	status->ending = ending;
	status->offset = offset;
	va_start(arguments, format);
	vsnprintf(status->cause, sizeof(status->cause), format, arguments);
	va_end(arguments);
	return false;
}

bool nt_reader_fail(struct nt_reader *reader, int err)
{
	const char *cause = strerror(-err);

	if (err == -EBADMSG)
		cause = "its zstd data is damaged";
	else if (err == -EFBIG)
		cause = "its zstd window is over 128 MB; unpack it with 'zstd -d --long=31'";
	else if (err == -ENODATA)
		cause = "its zstd data is cut inside the first block";
	if (reader->status.ending == NT_READING)
		reader->status.error = err == -ENODATA ? -EBADMSG : err;
	return nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes, "%s", cause);
}

static size_t read_source(struct nt_reader *reader, void *data, size_t size)
{
	ssize_t got = reader->ended ? 0 : reader->source.read(reader->source.context, data, size);

	if (got < 0)
		nt_reader_fail(reader, (int)got);
	return MAX(got, 0);
}

/* One large block is mostly followed by another, which is better not read into the buffer. */
static bool has_input(struct nt_reader *reader)
{
	size_t size = reader->last_block_size < LARGE ? sizeof(reader->buffer) : LARGE / 16;

	if (!rt_cursor_left(&reader->input))
		reader->input =
			rt_cursor(reader->buffer, read_source(reader, reader->buffer, size));
	return rt_cursor_left(&reader->input);
}

static size_t read_part(struct nt_reader *reader, uint8_t *data, size_t size)
{
	if (data && size >= LARGE && !rt_cursor_left(&reader->input))
		return read_source(reader, data, size);
	if (!has_input(reader))
		return 0;
	size = MIN(size, rt_cursor_left(&reader->input));
	if (data)
		memcpy(data, reader->input.at, size);
	reader->input.at += size;
	return size;
}

size_t nt_read_some(struct nt_reader *reader, void *data, size_t size)
{
	size_t done = 0, part;

	for (; done < size &&
	       (part = read_part(reader, data ? (uint8_t *)data + done : NULL, size - done));
	     done += part)
		reader->status.bytes += part;
	return done;
}

bool nt_stop_at_cut(struct nt_reader *reader)
{
	return nt_reader_stop(reader, NT_CUT, reader->status.bytes,
			      "it is still being written, or its writer did not finish it");
}

bool nt_read_bytes(struct nt_reader *reader, void *data, size_t size)
{
	return nt_read_some(reader, data, size) == size || nt_stop_at_cut(reader);
}

/* Zeros look like the end marker, so a hole must not pass for a complete trace. */
static void read_end(struct nt_reader *reader, uint64_t offset)
{
	reader->status.marked = !has_input(reader);
	if (!reader->status.marked)
		nt_reader_stop(reader, NT_DAMAGED, offset, "more data follows an end marker");
	nt_reader_stop(reader, NT_COMPLETE, reader->status.bytes, "%s", "");
}

static void use_block(struct nt_reader *reader, unsigned kind, struct nt_read_block *block)
{
	static void (*const definers[])(struct nt_reader *, const struct nt_read_block *) = {
		[NT_BLOCK_TRACE] = nt_read_trace_block,
		[NT_BLOCK_METADATA] = nt_read_schemas,
		[NT_BLOCK_SEQUENCE_POINT] = nt_read_sequence_point,
		[NT_BLOCK_STACK] = nt_read_stacks,
		[NT_BLOCK_THREAD] = nt_read_threads,
		[NT_BLOCK_REMOVE_THREAD] = nt_read_removed_threads,
		[NT_BLOCK_LABEL_LIST] = nt_read_labels,
	};

	if (kind == NT_BLOCK_EVENT && reader->header.version == 3)
		nt_read_netperf_events(reader, block);
	else if (kind == NT_BLOCK_EVENT)
		nt_read_events(reader, block);
	else if (kind == NT_BLOCK_METADATA && nt_is_old(reader))
		nt_read_old_schemas(reader, block);
	else if (kind <= NT_BLOCK_LABEL_LIST) /* others are of a later minor version */
		definers[kind](reader, block);
}

static void read_content(struct nt_reader *reader, unsigned kind, size_t size)
{
	uint64_t offset = reader->status.bytes;
	uint8_t start[BLOCK_START];
	size_t got = nt_read_some(reader, start, MIN(size, sizeof(start)));
	struct nt_read_block *block;

	if (kind == NT_BLOCK_EVENT && nt_skip_events(reader, rt_cursor(start, got))) {
		reader->last_block_size = 0;
		nt_read_bytes(reader, NULL, size - got);
		return;
	}
	block = nt_new_block(reader, size);
	if (!block)
		return;
	block->offset = offset;
	if (kind == NT_BLOCK_EVENT)
		reader->last_block_size = size;
	memcpy(block->data, start, got);
	block->size = got + nt_read_some(reader, block->data + got, size - got);
	memset(block->data + block->size, 0, NT_BLOCK_SLACK);
	if (block->size < size)
		nt_stop_at_cut(reader);
	/* The whole rows of a cut event block are sound. */
	if (block->size == size || kind == NT_BLOCK_EVENT)
		use_block(reader, kind, block);
	nt_queue_events(reader, block);
}

void nt_read_block(struct nt_reader *reader, unsigned kind, size_t size, uint64_t offset)
{
	bool first = !reader->header.ticks_per_second;

	if (first != (kind == NT_BLOCK_TRACE))
		nt_reader_stop(reader, NT_DAMAGED, offset, "%s",
			       first ? "the trace block is missing" : "a second trace block");
	else if (size > NT_READ_MAX_BLOCK)
		nt_reader_stop(reader, NT_DAMAGED, offset, "a block passes the limit of %zu MB",
			       NT_READ_MAX_BLOCK >> 20);
	else if (kind != NT_BLOCK_END)
		read_content(reader, kind, size);
	else if (nt_read_bytes(reader, NULL, size))
		read_end(reader, offset);
}

void nt_read_next_block(struct nt_reader *reader)
{
	uint64_t offset = reader->status.bytes;
	uint32_t header = 0;

	if (nt_is_old(reader))
		nt_read_next_object(reader);
	else if (nt_read_bytes(reader, &header, sizeof(header)))
		nt_read_block(reader, header >> 24, header & 0xffffff, offset);
	if (!reader->ended)
		reader->status.whole = reader->status.bytes;
}

struct nt_reader *nt_reader_open(const struct nt_source *source)
{
	struct nt_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->source = *source;
	reader->source.max_held = source->max_held ?: NT_READ_MAX_HELD;
	reader->source.max_defined = source->max_defined ?: NT_READ_MAX_DEFINED;
	reader->input = rt_cursor(reader->buffer, 0);
	reader->horizon = reader->latest = INT64_MIN;
	reader->range = source->range ? *source->range : (struct nt_range){ INT64_MIN, INT64_MAX };
	if (nt_read_signature(reader))
		nt_read_next_block(reader);
	if (!reader->ended)
		return reader;
	if (reader->status.ending == NT_CUT)
		strcpy(reader->status.cause, "the trace is cut inside its header");
	reader->status.ending = NT_REFUSED;
	return reader;
}

void nt_reader_close(struct nt_reader *reader)
{
	if (!reader)
		return;
	nt_drop_events(reader);
	nt_free_spare_blocks(reader);
	rt_vector_free(&reader->run_starts);
	nt_scope_clear(reader, &reader->lasting);
	nt_scope_clear(reader, &reader->variants);
	nt_scope_clear(reader, &reader->schemas);
	nt_scope_clear(reader, &reader->threads);
	nt_scope_clear(reader, &reader->stacks);
	nt_scope_clear(reader, &reader->labels);
	rt_buffer_free(&reader->scratch);
	free(reader);
}

const struct nt_read_header *nt_reader_header(const struct nt_reader *reader)
{
	return &reader->header;
}

uint64_t nt_header_number(const struct nt_read_header *header, const char *name)
{
	return strtoull(nt_header_key(header, name) ?: "", NULL, 10);
}

const struct nt_read_status *nt_reader_status(const struct nt_reader *reader)
{
	return &reader->status;
}
