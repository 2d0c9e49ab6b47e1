// SPDX-License-Identifier: MIT
/*
 * Writes traces that a program cannot be made to write on demand: corners CASE > FILE.
 * Event n has the field n and the thread n + 1, and is n + 1 microseconds from the start.
 */
#include <stdio.h>
#include <stdlib.h>

#include "nettrace/write/writer.h"

#define START 1000000000
#define STREAMS 3

static struct nt_writer *writer;
static int streams[STREAMS];
static uint32_t written;

static void output(void *context, const void *data, size_t size, const struct nt_totals *totals)
{
	(void)totals;
	fwrite(data, 1, size, context);
}

static int define(const char *name, uint16_t id, uint8_t type)
{
	struct nt_field field = { "n", type, 0 };
	struct nt_schema schema = { "Corners", name, id, .fields = &field, .field_count = 1 };

	return nt_writer_schema(writer, &schema);
}

/* Stream by stream, as a flusher drains rings, so that a reader has to merge them. */
static void write_events(int schema, uint32_t count, uint32_t size)
{
	for (uint32_t stream = 0; stream < STREAMS; stream++) {
		for (uint64_t n = written + stream; n < written + count; n += STREAMS) {
			struct nt_event event = { .schema = schema, .pid = 7, .tid = n + 1 };

			event.cpu = stream;
			event.time = START + 1000 * (n + 1);
			event.size = size;
			event.payload = &n;
			nt_writer_event(writer, streams[stream], &event);
		}
	}
	written += count;
}

/* Before a stream's first event, between two, at a sequence point, and after the last. */
static void loss(int schema)
{
	nt_writer_lost(writer, streams[0], 1);
	write_events(schema, 30, 4);
	nt_writer_lost(writer, streams[1], 20);
	write_events(schema, 30, 4);
	nt_writer_lost(writer, streams[2], 300);
	nt_writer_checkpoint(writer, 0, false);
	write_events(schema, 30, 4);
	nt_writer_lost(writer, streams[0], 4000);
	nt_writer_lost(writer, nt_writer_add_stream(writer), 50000);
}

static void threads(int schema)
{
	for (int round = 0; round < 20; round++) {
		nt_writer_lost(writer, streams[0], 1);
		write_events(schema, 1000, 4);
		nt_writer_lost(writer, streams[1], 1);
		nt_writer_checkpoint(writer, 0, true);
	}
}

/* Leaves out the writer's own ending. */
static void cut(int schema)
{
	uint8_t trailer[NT_MAX_TRAILER];

	write_events(schema, 30, 4);
	nt_writer_flush(writer);
	fwrite(trailer, 1, nt_cut_trailer(trailer, START + 1000 * written, 77, "disk full"),
	       stdout);
	exit(0);
}

int main(int argc, char **argv)
{
	struct nt_header header = { .start = START, .start_utc = { 1700000000, 0 } };
	int schema;

	if (argc != 2 || nt_writer_open(&writer, &header, output, stdout))
		return 2;
	for (int i = 0; i < STREAMS; i++)
		streams[i] = nt_writer_add_stream(writer);
	schema = define("narrow", 1, NT_U32);
	if (!strcmp(argv[1], "loss")) {
		loss(schema);
	} else if (!strcmp(argv[1], "threads")) {
		threads(schema);
	} else if (!strcmp(argv[1], "cut")) {
		cut(schema);
	} else if (!strcmp(argv[1], "ids")) {
		write_events(schema, 3, 4);
		write_events(define("wide", 1, NT_U64), 3, 8);
		write_events(define("manifest", 0xfffe, NT_U16), 3, 2);
		write_events(define("illegal", 0xffff, NT_U8), 3, 1);
	}
	nt_writer_close(writer);
	return 0;
}
