// SPDX-License-Identifier: MIT
#include "nettrace/writer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "nettrace/definitions.h"
#include "nettrace/table.h"

#define BLOCK_START (4 + NT_EVENT_BLOCK_HEADER)
#define BLOCK_FULL (32 << 10) /* no row starts past this */
#define MAX_ROW (NT_MAX_PAYLOAD + 128)
#define MAX_GAP INT32_MAX      /* TraceEvent takes a larger gap for a step back */
#define MAX_INTERVAL (4 << 20) /* bytes between sequence points, where streams allow */
#define MAX_THREADS 16384      /* rows that a sequence point lets live on */

/* Rows that wait to go out as one block, ahead of the events that refer to them. */
struct pending {
	struct nt_buffer rows;
	uint32_t count;
};

struct stream {
	bool used;
	uint32_t index; /* of its thread row; 0 until it needs one */
	uint32_t sequence;
	uint64_t time;
	uint64_t lost; /* not yet reported */
};

struct thread {
	uint32_t index; /* 0 until it needs a row */
	char name[20];
};

/* The compressed header's fields, as of the open block's last row. */
struct row {
	uint32_t schema, capture, cpu, thread, stack, size;
	uint64_t time;
};

struct nt_writer {
	nt_output_fn *output;
	void *context;
	struct nt_totals totals;
	uint64_t floor;		  /* no event may be older */
	uint64_t latest;	  /* the time of the newest event */
	uint64_t latest_unsorted; /* since the last sequence point; readers hold it back */
	uint64_t interval_start;  /* totals.bytes at the last sequence point */

	struct nt_table schemas;   /* metadata rows, to the event id that each was given */
	struct nt_table event_ids; /* event id and provider */
	struct nt_table threads;   /* pid and tid, to struct thread */
	struct nt_table stacks;
	struct nt_buffer streams;
	struct nt_buffer scratch;
	struct pending new_schemas, new_threads, new_stacks;
	uint32_t thread_rows;
	uint64_t last_thread;	    /* the pid and tid that were looked up last */
	uint32_t last_thread_index; /* 0 if none */

	/* The open block. TraceEvent wants one stream to a block, unless all is sorted. */
	int stream;
	struct row row;
	uint64_t first_time;
	uint32_t block_events;
	uint64_t block_lost;
	uint8_t *at;
	uint8_t block[BLOCK_FULL + MAX_ROW];
};

static struct stream *stream_at(struct nt_writer *writer, size_t id)
{
	return (struct stream *)writer->streams.data + id;
}

static size_t stream_count(struct nt_writer *writer)
{
	return writer->streams.size / sizeof(struct stream);
}

static void emit(struct nt_writer *writer, const void *data, size_t size)
{
	writer->totals.bytes += size;
	writer->output(writer->context, data, size, &writer->totals);
}

/* Opens a row. Returns the size to give end_row(). */
static size_t begin_row(struct pending *pending, size_t block_header)
{
	size_t before = pending->rows.size;

	if (!before)
		nt_put(&pending->rows, (uint8_t[12]){ 0 }, 4 + block_header);
	return before;
}

/* Keeps the row if it is whole and @wanted. */
static bool end_row(struct pending *pending, size_t before, bool wanted)
{
	bool kept = wanted && !pending->rows.failed;

	if (!kept)
		pending->rows.size = before;
	pending->rows.failed = false;
	pending->count += kept;
	return kept;
}

static void emit_pending(struct nt_writer *writer, struct pending *pending, enum nt_block kind)
{
	if (!pending->count)
		return;
	if (kind == NT_BLOCK_STACK) {
		uint32_t header[] = { writer->stacks.count - pending->count + 1, pending->count };

		memcpy(pending->rows.data + 4, header, sizeof(header));
	}
	nt_end_block(&pending->rows, 4, kind);
	emit(writer, pending->rows.data, pending->rows.size);
	nt_buffer_clear(&pending->rows);
	pending->count = 0;
}

static void emit_definitions(struct nt_writer *writer)
{
	emit_pending(writer, &writer->new_schemas, NT_BLOCK_METADATA);
	emit_pending(writer, &writer->new_threads, NT_BLOCK_THREAD);
	emit_pending(writer, &writer->new_stacks, NT_BLOCK_STACK);
}

/* Keeps definition blocks far below the format's 16 MB. */
static void bound_definitions(struct nt_writer *writer, const struct pending *pending)
{
	if (pending->rows.size > BLOCK_FULL)
		emit_definitions(writer);
}

void nt_writer_flush(struct nt_writer *writer)
{
	size_t size = writer->at - writer->block;
	struct __attribute__((packed)) {
		uint32_t block;
		uint16_t size, flags;
		uint64_t first, last;
	} header = { nt_block_header(NT_BLOCK_EVENT, size - 4), NT_EVENT_BLOCK_HEADER,
		     NT_EVENT_BLOCK_COMPRESSED, writer->first_time, writer->row.time };

	emit_definitions(writer);
	if (!writer->block_events)
		return;
	memcpy(writer->block, &header, sizeof(header));
	writer->totals.events += writer->block_events;
	writer->totals.lost += writer->block_lost;
	emit(writer, writer->block, size);
	writer->at = writer->block + BLOCK_START;
	writer->row = (struct row){ 0 };
	writer->block_events = 0;
	writer->block_lost = 0;
}

/* Takes @schema's event id, or else the highest that its provider has free. */
static int claim_event_id(struct nt_writer *writer, struct nt_schema *schema)
{
	struct nt_buffer *key = &writer->scratch;

	for (int spare = NT_MAX_EVENT_ID; spare >= 0; schema->id = spare--) {
		uint32_t known = writer->event_ids.count;
		int index;

		if (schema->id > NT_MAX_EVENT_ID)
			continue;
		nt_buffer_clear(key);
		nt_put_uint(key, schema->id, 2);
		nt_put_string(key, schema->provider);
		index = key->failed ? -ENOMEM
				    : nt_table_intern(&writer->event_ids, key->data, key->size);
		if (index < 0 || (uint32_t)index == known)
			return MIN(index, 0);
	}
	return -ENOSPC;
}

int nt_writer_schema(struct nt_writer *writer, struct nt_schema *schema)
{
	struct pending *pending = &writer->new_schemas;
	struct nt_buffer *key = &writer->scratch;
	struct defined {
		uint16_t event_id;
		bool written;
	} * defined;
	size_t before, row;
	int index, err;

	nt_buffer_clear(key);
	nt_put_schema(key, schema);
	index = key->failed ? -ENOMEM : nt_table_intern(&writer->schemas, key->data, key->size);
	if (index < 0)
		return index;
	defined = nt_table_value(&writer->schemas, index);
	if (!defined->written) {
		err = claim_event_id(writer, schema);
		if (err)
			return err;
		before = begin_row(pending, 2);
		row = nt_begin_sized(&pending->rows);
		nt_put_varuint(&pending->rows, index + 1);
		nt_put_schema(&pending->rows, schema);
		nt_end_sized(&pending->rows, row);
		if (!end_row(pending, before, true))
			return -ENOMEM;
		*defined = (struct defined){ schema->id, true };
		bound_definitions(writer, pending);
	}
	schema->id = defined->event_id;
	return index + 1;
}

/* Returns the new row's index, or 0. */
static uint32_t add_thread_row(struct nt_writer *writer, uint32_t pid, uint32_t tid,
			       const char *name)
{
	size_t before = begin_row(&writer->new_threads, 0);

	nt_put_thread(&writer->new_threads.rows, writer->thread_rows + 1, pid, tid, name);
	if (!end_row(&writer->new_threads, before, true))
		return 0;
	bound_definitions(writer, &writer->new_threads);
	return ++writer->thread_rows;
}

static struct thread *find_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid)
{
	int index = nt_table_intern(&writer->threads, (uint32_t[]){ pid, tid }, 8);

	return index < 0 ? NULL : nt_table_value(&writer->threads, index);
}

void nt_writer_name_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name)
{
	struct thread *thread = find_thread(writer, pid, tid);

	if (!thread || !strncmp(thread->name, name, sizeof(thread->name) - 1))
		return;
	/* A row cannot be redefined, but a thread may have several. */
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->index = writer->last_thread_index = 0;
}

static uint32_t thread_index(struct nt_writer *writer, uint32_t pid, uint32_t tid)
{
	uint64_t key = (uint64_t)pid << 32 | tid;
	struct thread *thread;

	if (writer->last_thread_index && writer->last_thread == key)
		return writer->last_thread_index;
	thread = find_thread(writer, pid, tid);
	if (!thread)
		return 0;
	if (!thread->index)
		thread->index = add_thread_row(writer, pid, tid, thread->name);
	writer->last_thread = key;
	return writer->last_thread_index = thread->index;
}

static uint32_t capture_index(struct nt_writer *writer, struct stream *stream)
{
	if (!stream->index)
		stream->index = add_thread_row(writer, 0, 0, "");
	return stream->index;
}

/* Returns the stack's id, or 0. */
static uint32_t stack_id(struct nt_writer *writer, const uint64_t *stack, size_t depth)
{
	size_t size = MIN(depth, NT_MAX_FRAMES) * sizeof(*stack), before;
	struct pending *pending = &writer->new_stacks;
	int index = nt_table_find(&writer->stacks, stack, size);

	if (index >= 0)
		return index + 1;
	before = begin_row(pending, 8);
	nt_put_uint(&pending->rows, size, 4);
	nt_put(&pending->rows, stack, size);
	if (!pending->rows.failed)
		index = nt_table_intern(&writer->stacks, stack, size);
	if (!end_row(pending, before, index >= 0))
		return 0;
	bound_definitions(writer, pending);
	return index + 1;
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
	return nt_encode_varuint(at, now);
}

static void put_row(struct nt_writer *writer, struct stream *stream, const struct row *row,
		    const struct nt_event *event)
{
	const struct row *last = &writer->row;
	uint32_t last_sequence = writer->block_events ? stream->sequence : 0;
	uint8_t *at = writer->at + 1, flags = event->sorted ? NT_ROW_SORTED : 0;

	if (stream->lost)
		writer->block_lost += take_gap(stream);
	at = put_changed(at, &flags, NT_ROW_METADATA, last->schema, row->schema);
	if (stream->sequence != last_sequence || row->capture != last->capture ||
	    row->cpu != last->cpu) {
		flags |= NT_ROW_CAPTURE;
		at = nt_encode_varuint(at, stream->sequence - last_sequence);
		at = nt_encode_varuint(at, row->capture);
		at = nt_encode_varuint(at, row->cpu);
	}
	at = put_changed(at, &flags, NT_ROW_THREAD, last->thread, row->thread);
	at = put_changed(at, &flags, NT_ROW_STACK, last->stack, row->stack);
	at = nt_encode_varuint(at, row->time - last->time);
	at = put_changed(at, &flags, NT_ROW_SIZE, last->size, row->size);
	*writer->at = flags;
	writer->at = row->size ? mempcpy(at, event->payload, row->size) : at;
	if (!writer->block_events)
		writer->first_time = row->time;
	writer->row = *row;
}

static void count_rows(struct nt_writer *writer, uint32_t count, bool sorted)
{
	struct stream *stream = stream_at(writer, writer->stream);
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

bool nt_writer_event(struct nt_writer *writer, int id, const struct nt_event *event)
{
	struct stream *stream = stream_at(writer, id);
	struct row row = {
		.schema = event->schema,
		.capture = capture_index(writer, stream),
		.cpu = event->cpu,
		.thread = thread_index(writer, event->pid, event->tid),
		.stack = event->depth ? stack_id(writer, event->stack, event->depth) : 0,
		.size = event->size,
		.time = MAX(event->time, MAX(stream->time, writer->floor)),
	};

	if (!row.capture || !row.thread || (event->depth && !row.stack) ||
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
	stream_at(writer, stream)->lost += count;
}

static uint32_t streams_with_loss(struct nt_writer *writer)
{
	uint32_t count = 0;

	for (size_t id = 0; id < stream_count(writer); id++) {
		struct stream *stream = stream_at(writer, id);

		count += stream->lost && capture_index(writer, stream);
	}
	return count;
}

/* Stands in for the RemoveThread block, which makes TraceEvent drop the wrong row. */
static void forget_threads(struct nt_writer *writer)
{
	nt_table_free(&writer->threads);
	writer->thread_rows = writer->last_thread_index = 0;
	for (size_t id = 0; id < stream_count(writer); id++)
		stream_at(writer, id)->index = stream_at(writer, id)->sequence = 0;
}

void nt_writer_sequence_point(struct nt_writer *writer, uint64_t time)
{
	uint32_t count = streams_with_loss(writer);
	bool forget = MAX(writer->thread_rows, writer->threads.count) > MAX_THREADS;
	struct nt_buffer *out = &writer->scratch;
	size_t block;

	nt_writer_flush(writer);
	/* Make room first, so that no gap is taken and then left unwritten. */
	nt_buffer_clear(out);
	if (!nt_buffer_extend(out, 20 + (size_t)count * 2 * NT_MAX_VARUINT))
		return;
	nt_buffer_clear(out);
	writer->floor = MAX(time, MAX(writer->floor, writer->latest));
	block = nt_begin_block(out);
	nt_put_uint(out, writer->floor, 8);
	nt_put_uint(out, forget ? NT_FORGET_THREADS : 0, 4);
	nt_put_uint(out, count, 4);
	for (size_t id = 0; id < stream_count(writer); id++) {
		struct stream *stream = stream_at(writer, id);

		if (!stream->lost || !stream->index)
			continue;
		writer->totals.lost += take_gap(stream);
		nt_put_varuint(out, stream->index);
		nt_put_varuint(out, stream->sequence);
	}
	nt_end_block(out, block, NT_BLOCK_SEQUENCE_POINT);
	emit(writer, out->data, out->size);

	writer->interval_start = writer->totals.bytes;
	writer->latest_unsorted = 0;
	nt_table_free(&writer->stacks);
	if (forget)
		forget_threads(writer);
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

	while (id < stream_count(writer) && stream_at(writer, id)->used)
		id++;
	if (id == stream_count(writer)) {
		if (!nt_buffer_extend(&writer->streams, sizeof(struct stream)))
			return -ENOMEM;
		*stream_at(writer, id) = (struct stream){ 0 };
	} else if (stream_at(writer, id)->time > writer->floor) {
		/* The newcomer may be behind the last owner, so it needs a row of its own. */
		nt_writer_flush(writer);
		*stream_at(writer, id) = (struct stream){ .lost = stream_at(writer, id)->lost };
	}
	stream_at(writer, id)->used = true;
	return (int)id;
}

void nt_writer_remove_stream(struct nt_writer *writer, int stream)
{
	stream_at(writer, stream)->used = false;
}

static void free_writer(struct nt_writer *writer)
{
	nt_table_free(&writer->schemas);
	nt_table_free(&writer->event_ids);
	nt_table_free(&writer->threads);
	nt_table_free(&writer->stacks);
	nt_buffer_free(&writer->streams);
	nt_buffer_free(&writer->scratch);
	nt_buffer_free(&writer->new_schemas.rows);
	nt_buffer_free(&writer->new_threads.rows);
	nt_buffer_free(&writer->new_stacks.rows);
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
	writer->floor = header->start + 1; /* TraceEvent gives no weight to a sample at the start */
	writer->schemas.value_size = 4;
	writer->threads.value_size = sizeof(struct thread);
	writer->at = writer->block + BLOCK_START;
	nt_put_header(&writer->scratch, header);
	if (writer->scratch.failed) {
		free_writer(writer);
		return -ENOMEM;
	}
	emit(writer, writer->scratch.data, writer->scratch.size);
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
	emit(writer, &end, sizeof(end));
	free_writer(writer);
}
