// SPDX-License-Identifier: MIT
#include "nettrace/write/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "nettrace/write/interned.h"
#include "user/base/vector.h"

#define BLOCK_START (4 + NT_EVENT_BLOCK_HEADER + 4)
#define BLOCK_FULL (32 << 10) /* no row starts past this */
#define MAX_ROW (NT_MAX_PAYLOAD + 128)
#define MAX_GAP INT32_MAX      /* TraceEvent takes a larger gap for a step back */
#define MAX_INTERVAL (4 << 20) /* bytes between sequence points, where streams allow */
#define MAX_THREADS 16384      /* rows that a sequence point lets live on */

struct stream {
	bool used;
	uint32_t index; /* of its thread row; 0 until it needs one */
	uint32_t sequence;
	uint64_t time;
	uint64_t lost; /* not yet reported */
};

/* The compressed header's fields, as of the open block's last row. */
struct row {
	uint32_t schema, cpu, thread, stack, labels, size;
	uint64_t time;
};

struct nt_writer {
	struct nt_output output;
	struct nt_interned interned;
	uint64_t floor;		  /* no event may be older */
	uint64_t latest;	  /* the time of the newest event */
	uint64_t latest_unsorted; /* since the last sequence point; readers hold it back */
	uint64_t boundary_bytes;  /* totals.bytes at the last boundary */
	uint64_t interval_start;  /* totals.bytes at the last sequence point */

	rt_vector(struct stream) streams;
	struct rt_buffer scratch;

	/* The open block. TraceEvent wants one stream to a block, unless all is sorted. */
	int stream;
	struct row row;
	uint64_t first_time;
	uint32_t block_events;
	uint64_t block_lost;
	bool must_read; /* it has names or an inner gap, so no reader may skip it */
	uint8_t *at;
	uint8_t block[BLOCK_FULL + MAX_ROW];
};

void nt_writer_flush(struct nt_writer *writer)
{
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

	nt_interned_flush(&writer->interned);
	if (!writer->block_events)
		return;
	memcpy(writer->block, &header, sizeof(header));
	writer->output.totals.events += writer->block_events;
	writer->output.totals.lost += writer->block_lost;
	nt_emit(&writer->output, writer->block, size);
	writer->at = writer->block + BLOCK_START;
	writer->row = (struct row){ 0 };
	writer->block_events = 0;
	writer->block_lost = 0;
	writer->must_read = false;
}

int nt_writer_schema(struct nt_writer *writer, struct nt_schema *schema)
{
	return nt_intern_schema(&writer->interned, schema);
}

const char *nt_writer_provider(const struct nt_writer *writer, uint32_t index)
{
	const struct rt_dict *ids = &writer->interned.event_ids;

	return index < ids->count ? (const char *)rt_dict_key(ids, index, NULL) + 2 : NULL;
}

void nt_writer_name_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	nt_interned_name_thread(&writer->interned, pid, tid, name);
}

uint8_t *nt_writer_begin_labels(struct nt_writer *writer)
{
	return nt_interned_begin_labels(&writer->interned, NT_LABELS_ROOM);
}

uint64_t nt_writer_end_labels(struct nt_writer *writer, const uint8_t *end)
{
	return writer->interned.labels.forgotten + nt_interned_end_labels(&writer->interned, end);
}

bool nt_writer_has_labels(const struct nt_writer *writer, uint64_t ticket)
{
	return ticket > writer->interned.labels.forgotten;
}

static uint32_t capture_index(struct nt_writer *writer, struct stream *stream)
{
	if (!stream->index)
		stream->index = nt_interned_add_thread(&writer->interned, 0, 0, "");
	return stream->index;
}

/* Turns as much unreported loss as one gap can hold into that gap. */
static uint32_t take_gap(struct stream *stream)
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

static inline uint8_t *put_schema(struct nt_writer *writer, uint8_t *at, uint8_t *flags,
				  uint32_t schema)
{
	if (schema == writer->row.schema)
		return at;
	*flags |= NT_ROW_METADATA;
	if (schema & NT_SCHEMA_NAMING)
		writer->must_read = true;
	return rt_encode_varuint(at, schema & ~NT_SCHEMA_NAMING);
}

/* The fields from the time on, and the payload. */
static inline __attribute__((always_inline)) void end_row(struct nt_writer *writer, uint8_t *at,
							  uint8_t flags, const struct row *row,
							  const void *payload)
{
	const struct row *last = &writer->row;

	at = rt_encode_varuint(at, row->time - last->time);
	at = put_changed(at, &flags, NT_ROW_LABELS, last->labels, row->labels);
	at = put_changed(at, &flags, NT_ROW_SIZE, last->size, row->size);
	*writer->at = flags;
	writer->row = *row;
	writer->at = at + row->size;
	if (row->size)
		memcpy(at, payload, row->size);
}

static void put_row(struct nt_writer *writer, struct stream *stream, const struct row *row,
		    const struct nt_event *event)
{
	const struct row *last = &writer->row;
	bool first = !writer->block_events;
	uint32_t step = first ? stream->sequence : 0; /* of the sequence number, beyond 1 */
	uint8_t *at = writer->at + 1, flags = event->sorted ? NT_ROW_SORTED : 0;

	if (stream->lost) {
		uint32_t gap = take_gap(stream);

		step += gap;
		writer->block_lost += gap;
		writer->must_read |= !first;
	}
	at = put_schema(writer, at, &flags, row->schema);
	if (first || step || row->cpu != last->cpu) {
		flags |= NT_ROW_CAPTURE;
		at = rt_encode_varuint(at, step);
		at = rt_encode_varuint(at, stream->index);
		at = rt_encode_varuint(at, row->cpu);
	}
	at = put_changed(at, &flags, NT_ROW_THREAD, last->thread, row->thread);
	at = put_changed(at, &flags, NT_ROW_STACK, last->stack, row->stack);
	if (first)
		writer->first_time = row->time;
	end_row(writer, at, flags, row, event->payload);
}

static inline void count_rows(struct nt_writer *writer, uint32_t count, bool sorted)
{
	struct stream *stream = &writer->streams.items[writer->stream];
	uint64_t time = writer->row.time;

	writer->block_events += count;
	stream->sequence += count;
	stream->time = time;
	writer->latest = MAX(writer->latest, time);
	if (sorted)
		writer->floor = time;
	else
		writer->latest_unsorted = MAX(writer->latest_unsorted, time);
}

static bool take_labels(struct nt_interned *interned, const struct nt_labels *labels,
			struct row *row)
{
	if (!labels->bytes.size)
		return !labels->bytes.failed;
	row->labels = nt_intern_labels(interned, labels);
	return row->labels;
}

static uint32_t redeem(const struct nt_writer *writer, uint64_t ticket)
{
	return ticket ? ticket - writer->interned.labels.forgotten : 0;
}

static __attribute__((noinline)) bool write_any(struct nt_writer *writer, int id,
						const struct nt_event *event)
{
	struct stream *stream = &writer->streams.items[id];
	struct nt_interned *interned = &writer->interned;
	uint32_t capture = capture_index(writer, stream);
	struct row row = {
		.schema = event->schema,
		.cpu = event->cpu,
		.thread = nt_intern_thread(interned, event->pid, event->tid),
		.stack = event->depth ? nt_intern_stack(interned, event->stack, event->depth) : 0,
		.labels = redeem(writer, event->ticket),
		.size = event->size,
		.time = MAX(event->time, MAX(stream->time, writer->floor)),
	};

	if (!capture || !row.thread || (event->depth && !row.stack) ||
	    (event->labels && !take_labels(interned, event->labels, &row)) ||
	    row.size > NT_MAX_PAYLOAD) {
		stream->lost++;
		return false;
	}
	if (writer->stream != id || writer->at >= writer->block + BLOCK_FULL) {
		nt_writer_flush(writer);
		writer->stream = id;
	}
	put_row(writer, stream, &row, event);
	count_rows(writer, 1, event->sorted);
	return true;
}

/* Whether @event goes in the open block, on the last row's thread, with nothing to look up. */
static bool follows_on(struct nt_writer *writer, int id, const struct nt_event *event)
{
	const struct row *last = &writer->row;

	return !event->depth && !event->labels && !event->sorted && event->size <= NT_MAX_PAYLOAD &&
	       writer->block_events && writer->stream == id && !writer->streams.items[id].lost &&
	       writer->at < writer->block + BLOCK_FULL && event->cpu == last->cpu && !last->stack &&
	       nt_interned_last_thread(&writer->interned, event->pid, event->tid) == last->thread;
}

bool nt_writer_event(struct nt_writer *writer, int id, const struct nt_event *event)
{
	struct row row;
	uint8_t flags = 0, *at;

	if (!follows_on(writer, id, event))
		return write_any(writer, id, event);
	row = writer->row;
	row.schema = event->schema;
	row.labels = redeem(writer, event->ticket);
	row.size = event->size;
	row.time = MAX(event->time, row.time);
	at = put_schema(writer, writer->at + 1, &flags, row.schema);
	end_row(writer, at, flags, &row, event->payload);
	count_rows(writer, 1, false);
	return true;
}

struct nt_run nt_run_begin(struct nt_writer *writer)
{
	return (struct nt_run){ writer->at, writer->block + BLOCK_FULL, writer->row.time, 0 };
}

void nt_run_end(struct nt_writer *writer, struct nt_run run)
{
	if (!run.count)
		return;
	writer->at = run.at;
	writer->row.time = run.time;
	count_rows(writer, run.count, false);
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

void nt_writer_skip_schemas(struct nt_writer *writer, uint32_t base)
{
	writer->interned.schema_base = base;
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
	nt_interned_forget_threads(&writer->interned,
				   writer->interned.threads.count <= MAX_THREADS);
	rt_each(stream, &writer->streams)
		stream->index = stream->sequence = 0;
}

/* Loss has to be told when memory has run out, so there is room for that ahead of @streams. */
static bool reserve_streams(struct nt_writer *writer, size_t streams)
{
	size_t room = 20 + streams * 2 * RT_MAX_VARUINT;

	return rt_buffer_reserve(&writer->streams.bytes, sizeof(struct stream)) &&
	       rt_buffer_reserve(&writer->scratch, room) &&
	       rt_buffer_reserve(&writer->interned.new_threads.rows, room);
}

static void put_sequence_point(struct nt_writer *writer, uint64_t time, bool forget)
{
	uint32_t count = streams_with_loss(writer);
	struct rt_buffer *out = &writer->scratch;
	size_t block;

	nt_writer_flush(writer);
	rt_buffer_clear(out);
	writer->floor = MAX(time, MAX(writer->floor, writer->latest));
	block = nt_begin_block(out);
	rt_put_uint(out, writer->floor, 8);
	rt_put_uint(out, forget ? NT_FORGET_THREADS : 0, 4);
	rt_put_uint(out, count, 4);
	rt_each(stream, &writer->streams) {
		if (!stream->lost || !stream->index)
			continue;
		writer->output.totals.lost += take_gap(stream);
		rt_put_varuint(out, stream->index);
		rt_put_varuint(out, stream->sequence);
	}
	nt_end_block(out, block, NT_BLOCK_SEQUENCE_POINT);
	nt_emit(&writer->output, out->data, out->size);

	writer->interval_start = writer->output.totals.bytes;
	writer->latest_unsorted = 0;
	nt_interned_forget_lists(&writer->interned);
	if (forget)
		forget_threads(writer);
}

void nt_writer_sequence_point(struct nt_writer *writer, uint64_t time)
{
	const struct nt_interned *interned = &writer->interned;

	put_sequence_point(writer, time,
			   MAX(interned->thread_rows, interned->threads.count) > MAX_THREADS);
}

bool nt_writer_at_boundary(struct nt_writer *writer)
{
	nt_writer_flush(writer);
	return writer->output.totals.bytes == writer->boundary_bytes;
}

uint64_t nt_writer_boundary(struct nt_writer *writer, uint64_t time)
{
	if (!nt_writer_at_boundary(writer) || streams_with_loss(writer)) {
		put_sequence_point(writer, time, true);
		writer->boundary_bytes = writer->output.totals.bytes;
	}
	return writer->floor = MAX(writer->floor, time);
}

void nt_writer_checkpoint(struct nt_writer *writer, uint64_t time, bool live)
{
	/* A sequence point is dear only in that the stacks after it are written again. */
	bool held_back = writer->latest_unsorted >= writer->floor;

	nt_writer_flush(writer);
	if ((held_back && (live || !writer->interned.stacks.table.count)) ||
	    streams_with_loss(writer) ||
	    writer->output.totals.bytes - writer->interval_start > MAX_INTERVAL)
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
		rt_push(&writer->streams, (struct stream){ 0 });
	} else if (writer->streams.items[id].time > writer->floor) {
		/* The newcomer may be behind the last owner, so it needs a row of its own. */
		nt_writer_flush(writer);
		writer->streams.items[id] =
			(struct stream){ .lost = writer->streams.items[id].lost };
	}
	writer->streams.items[id].used = true;
	return (int)id;
}

void nt_writer_remove_stream(struct nt_writer *writer, int stream)
{
	writer->streams.items[stream].used = false;
}

void nt_writer_free(struct nt_writer *writer)
{
	nt_interned_free(&writer->interned);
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
	writer->output = (struct nt_output){ .write = output, .context = context };
	nt_interned_init(&writer->interned, &writer->output, header->narrow);
	writer->floor = header->exact_times ? 0 : header->start + 1;
	writer->at = writer->block + BLOCK_START;
	nt_put_header(&writer->scratch, header);
	if (writer->scratch.failed || !reserve_streams(writer, 1)) {
		nt_writer_free(writer);
		return -ENOMEM;
	}
	rt_push(&writer->streams, (struct stream){ 0 });
	nt_emit(&writer->output, writer->scratch.data, writer->scratch.size);
	writer->boundary_bytes = writer->output.totals.bytes;
	*out = writer;
	return 0;
}

void nt_writer_close(struct nt_writer *writer)
{
	uint32_t end = nt_block_header(NT_BLOCK_END, 0);
	unsigned rounds = 1024; /* each reports up to MAX_GAP events of every stream */

	do
		nt_writer_sequence_point(writer, 0);
	while (streams_with_loss(writer) && --rounds);
	nt_emit(&writer->output, &end, sizeof(end));
	nt_writer_free(writer);
}
