// SPDX-License-Identifier: MIT
/* The input, its blocks, and how it ends. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/read_state.h"

#define OLD_SIGNATURE "\x14\0\0\0!FastSerialization.1"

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

static bool has_input(struct nt_reader *reader)
{
	ssize_t size;

	if (nt_left(&reader->input))
		return true;
	size = reader->source.read(reader->source.context, reader->buffer, sizeof(reader->buffer));
	if (size < 0)
		return nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes, "%s",
				      strerror((int)-size));
	reader->input = nt_cursor(reader->buffer, size);
	return size > 0;
}

/* Returns less than @size only at the input's end. */
static size_t read_input(struct nt_reader *reader, void *data, size_t size)
{
	size_t done = 0;

	while (done < size && has_input(reader)) {
		size_t part = MIN(size - done, nt_left(&reader->input));

		memcpy((uint8_t *)data + done, nt_take(&reader->input, part).at, part);
		reader->status.bytes += part;
		done += part;
	}
	return done;
}

static bool stop_at_cut(struct nt_reader *reader)
{
	return nt_reader_stop(reader, NT_CUT, reader->status.bytes,
			      "it is still being written, or its writer did not finish it");
}

/* Zeros look like the end marker, so a hole must not pass for a complete trace. */
static void read_end(struct nt_reader *reader, const struct nt_read_block *block)
{
	if (reader->status.ending == NT_READING && has_input(reader))
		nt_reader_stop(reader, NT_DAMAGED, block->offset - 4,
			       "more data follows an end marker");
	nt_reader_stop(reader, NT_COMPLETE, reader->status.bytes, "%s", "");
}

static void use_block(struct nt_reader *reader, unsigned kind, struct nt_read_block *block)
{
	bool first = !reader->header.ticks_per_second;

	if (first != (kind == NT_BLOCK_TRACE)) {
		nt_reader_stop(reader, NT_DAMAGED, block->offset - 4, "%s",
			       first ? "the trace block is missing" : "a second trace block");
		return;
	}
	switch (kind) {
	case NT_BLOCK_END:
		read_end(reader, block);
		break;
	case NT_BLOCK_TRACE:
		nt_read_trace_block(reader, block);
		break;
	case NT_BLOCK_EVENT:
		nt_read_events(reader, block);
		break;
	case NT_BLOCK_METADATA:
		nt_read_schemas(reader, block);
		break;
	case NT_BLOCK_SEQUENCE_POINT:
		nt_read_sequence_point(reader, block);
		break;
	case NT_BLOCK_STACK:
		nt_read_stacks(reader, block);
		break;
	case NT_BLOCK_THREAD:
		nt_read_threads(reader, block);
		break;
	case NT_BLOCK_REMOVE_THREAD:
		nt_read_removed_threads(reader, block);
		break;
	default: /* labels, and the kinds of later minor versions */
		break;
	}
}

bool nt_read_next_block(struct nt_reader *reader)
{
	struct nt_read_block *block;
	uint32_t header, size;

	if (read_input(reader, &header, sizeof(header)) < sizeof(header))
		return stop_at_cut(reader);
	size = header & 0xffffff;
	block = malloc(sizeof(*block) + size);
	if (!block)
		return nt_reader_stop(reader, NT_DAMAGED, reader->status.bytes, "out of memory");
	*block = (struct nt_read_block){ .offset = reader->status.bytes };
	block->size = read_input(reader, block->data, size);
	if (block->size < size)
		stop_at_cut(reader);
	/* The whole rows of a cut event block are sound. */
	if (block->size == size || header >> 24 == NT_BLOCK_EVENT)
		use_block(reader, header >> 24, block);
	if (!block->users)
		free(block);
	return !reader->ended;
}

static bool read_signature(struct nt_reader *reader)
{
	struct {
		char magic[8];
		uint32_t reserved, major, minor;
	} start = { 0 };
	size_t size = read_input(reader, &start, sizeof(start));

	if (!size)
		return nt_reader_stop(reader, NT_REFUSED, 0, "the file is empty");
	if (size == sizeof(start) &&
	    (!memcmp(&start, OLD_SIGNATURE, size) || !memcmp(&start, NT_MAGIC OLD_SIGNATURE, size)))
		return nt_reader_stop(reader, NT_REFUSED, 0,
				      "this is NetTrace 5 or older, and ringtrace reads version 6; "
				      "open it with dotnet-trace or PerfView");
	if (memcmp(start.magic, NT_MAGIC, MIN(size, sizeof(start.magic))) != 0 || start.reserved)
		return nt_reader_stop(reader, NT_REFUSED, 0, "not a NetTrace file");
	if (size < sizeof(start))
		return stop_at_cut(reader);
	if (start.major != NT_FORMAT_VERSION)
		return nt_reader_stop(
			reader, NT_REFUSED, 0,
			"this is NetTrace %u, and ringtrace reads version 6%s", start.major,
			start.major > NT_FORMAT_VERSION ? "; try a newer ringtrace" : "");
	reader->header.version = start.major;
	return true;
}

struct nt_reader *nt_reader_open(const struct nt_source *source)
{
	struct nt_reader *reader = calloc(1, sizeof(*reader));

	if (!reader)
		return NULL;
	reader->source = *source;
	reader->source.max_held = source->max_held ?: NT_READ_MAX_HELD;
	reader->source.max_defined = source->max_defined ?: NT_READ_MAX_DEFINED;
	reader->input = nt_cursor(reader->buffer, 0);
	if (read_signature(reader) && nt_read_next_block(reader))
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
	nt_scope_clear(&reader->lasting);
	nt_scope_clear(&reader->schemas);
	nt_scope_clear(&reader->threads);
	nt_scope_clear(&reader->stacks);
	free(reader);
}

const struct nt_read_header *nt_reader_header(const struct nt_reader *reader)
{
	return &reader->header;
}

const struct nt_read_status *nt_reader_status(const struct nt_reader *reader)
{
	return &reader->status;
}
