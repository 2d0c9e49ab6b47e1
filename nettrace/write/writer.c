// SPDX-License-Identifier: MIT
#include "nettrace/write/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "nettrace/write/state.h"

#define BLOCK_START (4 + NT_EVENT_BLOCK_HEADER + 4)
#define MAX_GAP INT32_MAX      /* TraceEvent takes a larger gap for a step back */
#define MAX_INTERVAL (4 << 20) /* bytes between sequence points, where streams allow */
#define MAX_THREADS 16384      /* rows that a sequence point lets live on */

void nt_writer_flush(struct nt_writer *writer)
{
	struct nt_stream *stream = &writer->streams.items[writer->stream];
	size_t size = writer->at - writer->block;
	struct __attribute__((packed)) {
		uint32_t block;
		uint16_t size, flags;
		uint64_t first, last;
		uint16_t tag, rows;
	} header = { nt_block_header(NT_BLOCK_EVENT, size - 4),
		     BLOCK_START - 4,
		     NT_EVENT_BLOCK_COMPRESSED,
		     writer->first_time,
		     writer->row.time,
		     NT_BLOCK_TALLY_TAG,
		     writer->must_read ? 0 : writer->block_events };

	nt_emit_tables(writer);
	if (!writer->block_events)
		return;
	memcpy(writer->block, &header, sizeof(header));
	stream->sequence += writer->block_events;
	stream->time = writer->row.time;
	writer->totals.events += writer->block_events;
	writer->totals.lost += writer->block_lost;
	nt_emit(writer, writer->block, size);
	writer->at = writer->block + BLOCK_START;
	writer->row = (struct nt_row){ 0 };
	writer->block_events = 0;
	writer->block_lost = 0;
	writer->must_read = false;
}

static uint32_t capture_index(struct nt_writer *writer, struct nt_stream *stream)
{
	if (!stream->index)
		stream->index = nt_add_thread(writer, 0, 0, "");
	return stream->index;
}

/* Turns as much unreported loss as one gap can hold into that gap. */
static uint32_t take_gap(struct nt_stream *stream)
{
	uint32_t gap = MIN(stream->lost, MAX_GAP);

	stream->lost -= gap;
	stream->sequence += gap;
	return gap;
}

static uint8_t *put_changed(uint8_t *at, uint8_t *flags, uint8_t flag, uint32_t last, uint32_t now)
{
	if (last == now)
		return at;
	*flags |= flag;
	return rt_encode_varuint(at, now);
}

/* The fields that give the row's stream, its place in that, and its CPU. */
static uint8_t *put_capture(struct nt_writer *writer, uint8_t *at, struct nt_stream *stream,
			    uint32_t cpu)
{
	uint32_t gap = take_gap(stream);

	writer->block_lost += gap;
	writer->must_read |= gap && writer->block_events;
	at = rt_encode_varuint(at, writer->block_events ? gap : stream->sequence);
	at = rt_encode_varuint(at, stream->index);
	return rt_encode_varuint(at, cpu);
}

static void put_row(struct nt_writer *writer, struct nt_stream *stream, const struct nt_row *row,
		    const struct nt_event *event)
{
	const struct nt_row *last = &writer->row;
	uint8_t *at = writer->at + 1, flags = event->sorted ? NT_ROW_SORTED : 0;

	at = put_changed(at, &flags, NT_ROW_METADATA, last->schema, row->schema);
	if (!writer->block_events || stream->lost || row->cpu != last->cpu) {
		flags |= NT_ROW_CAPTURE;
		at = put_capture(writer, at, stream, row->cpu);
	}
	at = put_changed(at, &flags, NT_ROW_THREAD, last->thread, row->thread);
	at = put_changed(at, &flags, NT_ROW_STACK, last->stack, row->stack);
	at = rt_encode_varuint(at, row->time - last->time);
	at = put_changed(at, &flags, NT_ROW_LABELS, last->labels, row->labels);
	at = put_changed(at, &flags, NT_ROW_SIZE, last->size, row->size);
	*writer->at = flags;
	writer->row = *row;
	writer->at = at + row->size;
	if (row->size)
		memcpy(at, event->payload, row->size);
}

/* False if memory ran out. */
static bool number_references(struct nt_writer *writer, const struct nt_event *event,
			      struct nt_row *row)
{
	const struct rt_buffer *list = event->labels ? &event->labels->bytes : NULL;

	row->thread = writer->last_thread_row;
	if (!row->thread || writer->last_thread != ((uint64_t)event->pid << 32 | event->tid))
		row->thread = nt_intern_thread(writer, event->pid, event->tid);
	if (event->depth && !(row->stack = nt_intern_stack(writer, event->stack, event->depth)))
		return false;
	if (event->ticket)
		row->labels = event->ticket - writer->forgotten_labels;
	if (list && (list->size || list->failed) && !(row->labels = nt_intern_labels(writer, list)))
		return false;
	return row->thread;
}

bool nt_writer_event(struct nt_writer *writer, int id, const struct nt_event *event)
{
	struct nt_stream *stream = &writer->streams.items[MAX(id, 0)];
	struct nt_row row = { event->schema & ~NT_SCHEMA_NAMING, event->cpu, .size = event->size };

	if (id < 0 || row.size > NT_MAX_PAYLOAD || !capture_index(writer, stream) ||
	    !number_references(writer, event, &row)) {
		stream->lost++;
		return false;
	}
	if (writer->stream != id || writer->at >= writer->block + NT_BLOCK_FULL) {
		nt_writer_flush(writer);
		writer->stream = id;
	}
	row.time = MAX(event->time, writer->row.time);
	if (!writer->block_events)
		writer->first_time = row.time = MAX(row.time, MAX(stream->time, writer->floor));
	put_row(writer, stream, &row, event);
	writer->must_read |= event->schema & NT_SCHEMA_NAMING;
	writer->block_events++;
	if (event->sorted)
		writer->floor = row.time;
	else
		writer->latest_unsorted = MAX(writer->latest_unsorted, row.time);
	return true;
}

void nt_writer_lost(struct nt_writer *writer, int stream, uint64_t count)
{
	writer->streams.items[MAX(stream, 0)].lost += count;
}

uint64_t nt_writer_unreported(struct nt_writer *writer)
{
	uint64_t lost = 0;

	rt_each(stream, &writer->streams)
		lost += stream->lost;
	return lost;
}

static uint32_t streams_with_loss(struct nt_writer *writer)
{
	uint32_t count = 0;

	rt_each(stream, &writer->streams)
		count += stream->lost && capture_index(writer, stream);
	return count;
}

/* Stands in for the RemoveThread block, which makes TraceEvent drop the wrong row. */
static void forget_threads(struct nt_writer *writer)
{
	if (writer->known_threads.dict.count > MAX_THREADS)
		rt_dict_free(&writer->known_threads.dict);
	rt_map_each(thread, &writer->known_threads)
		thread->number = 0;
	writer->threads.count = writer->threads.emitted = writer->last_thread_row = 0;
	rt_each(stream, &writer->streams)
		stream->index = stream->sequence = 0;
}

/* Loss has to be told when memory has run out, so there is room for that ahead of @streams. */
static bool reserve_streams(struct nt_writer *writer, size_t streams)
{
	size_t room = 20 + streams * 2 * RT_MAX_VARUINT;

	return rt_buffer_reserve(&writer->streams.bytes, sizeof(struct nt_stream)) &&
	       rt_buffer_reserve(&writer->scratch, room) &&
	       rt_buffer_reserve(&writer->threads.pending, room);
}

static void put_sequence_point(struct nt_writer *writer, uint64_t time, bool forget)
{
	uint32_t count = streams_with_loss(writer);
	struct rt_buffer *out = &writer->scratch;
	size_t block;

	nt_writer_flush(writer);
	rt_buffer_clear(out);
	writer->floor = MAX(time, MAX(writer->floor, writer->latest_unsorted));
	block = nt_begin_block(out);
	rt_put_uint(out, writer->floor, 8);
	rt_put_uint(out, forget ? NT_FORGET_THREADS : 0, 4);
	rt_put_uint(out, count, 4);
	rt_each(stream, &writer->streams) {
		if (!stream->lost || !stream->index)
			continue;
		writer->totals.lost += take_gap(stream);
		rt_put_varuint(out, stream->index);
		rt_put_varuint(out, stream->sequence);
	}
	nt_end_block(out, block, NT_BLOCK_SEQUENCE_POINT);
	nt_emit(writer, out->data, out->size);

	writer->interval_start = writer->totals.bytes;
	writer->latest_unsorted = 0;
	nt_forget_lists(writer);
	if (forget)
		forget_threads(writer);
}

void nt_writer_sequence_point(struct nt_writer *writer, uint64_t time)
{
	size_t threads = MAX(writer->threads.count, writer->known_threads.dict.count);

	put_sequence_point(writer, time, threads > MAX_THREADS);
}

bool nt_writer_at_boundary(struct nt_writer *writer)
{
	nt_writer_flush(writer);
	return writer->totals.bytes == writer->boundary_bytes;
}

void nt_writer_forget(struct nt_writer *writer, uint64_t time)
{
	unsigned rounds = 1024; /* each reports up to MAX_GAP events of every stream */

	do
		put_sequence_point(writer, time, true);
	while (streams_with_loss(writer) && --rounds);
	writer->boundary_bytes = writer->totals.bytes;
}

uint64_t nt_writer_boundary(struct nt_writer *writer, uint64_t time)
{
	if (!nt_writer_at_boundary(writer) || streams_with_loss(writer))
		nt_writer_forget(writer, time);
	return writer->floor = MAX(writer->floor, time);
}

void nt_writer_checkpoint(struct nt_writer *writer, uint64_t time, bool live)
{
	/* A sequence point is dear only in that the stacks after it are written again. */
	bool held_back = writer->latest_unsorted >= writer->floor;

	nt_writer_flush(writer);
	if ((held_back && (live || !writer->stacks.count)) || streams_with_loss(writer) ||
	    writer->totals.bytes - writer->interval_start > MAX_INTERVAL)
		nt_writer_sequence_point(writer, time);
}

int nt_writer_add_stream(struct nt_writer *writer)
{
	size_t id = 0;

	while (id < rt_count(&writer->streams) && writer->streams.items[id].used)
		id++;
	if (id == rt_count(&writer->streams)) {
		if (!reserve_streams(writer, id + 1))
			return -ENOMEM;
		rt_push(&writer->streams, (struct nt_stream){ 0 });
	}
	nt_writer_flush(writer);
	/* The newcomer may be behind the last owner, so it needs a row of its own. */
	if (writer->streams.items[id].time > writer->floor)
		writer->streams.items[id] =
			(struct nt_stream){ .lost = writer->streams.items[id].lost };
	writer->streams.items[id].used = true;
	return (int)id;
}

void nt_writer_remove_stream(struct nt_writer *writer, int stream)
{
	writer->streams.items[stream].used = false;
}

void nt_writer_free(struct nt_writer *writer)
{
	nt_forget_lists(writer);
	rt_dict_free(&writer->known_schemas.dict);
	rt_dict_free(&writer->known_threads.dict);
	rt_dict_free(&writer->event_ids);
	rt_buffer_free(&writer->schemas.pending);
	rt_buffer_free(&writer->threads.pending);
	rt_buffer_free(&writer->stacks.pending);
	rt_buffer_free(&writer->labels.pending);
	rt_vector_free(&writer->streams);
	rt_buffer_free(&writer->scratch);
	free(writer);
}

int nt_writer_open(struct nt_writer **out, const struct nt_header *header, nt_output_fn *output,
		   void *context)
{
	struct nt_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return -ENOMEM;
	writer->output = output;
	writer->context = context;
	writer->narrow = header->narrow;
	writer->floor = header->exact_times ? 0 : header->start + 1;
	writer->at = writer->block + BLOCK_START;
	nt_put_header(&writer->scratch, header);
	if (writer->scratch.failed || !reserve_streams(writer, 1)) {
		nt_writer_free(writer);
		return -ENOMEM;
	}
	rt_push(&writer->streams, (struct nt_stream){ 0 });
	nt_emit(writer, writer->scratch.data, writer->scratch.size);
	writer->boundary_bytes = writer->totals.bytes;
	*out = writer;
	return 0;
}

void nt_writer_close(struct nt_writer *writer)
{
	uint32_t end = nt_block_header(NT_BLOCK_END, 0);

	nt_writer_forget(writer, 0);
	nt_emit(writer, &end, sizeof(end));
	nt_writer_free(writer);
}
