/* SPDX-License-Identifier: MIT */
/* The writer's part of a hot loop, inline: runs of rows, and label lists that are made in place. */
#pragma once

#include "nettrace/write/state.h"

/*
 * For a caller that knows its label lists again more cheaply than interning does. It encodes a list
 * of 1 to @room bytes in place, and gets a ticket for events to carry. No other call may come
 * between the two. The first gives NULL if memory ran out.
 */
static inline uint8_t *nt_writer_begin_labels(struct nt_writer *writer, size_t room)
{
	struct rt_buffer *pending = &writer->labels.pending;
	bool ready = pending->size && room <= pending->capacity - pending->size;

	return ready || nt_reserve_labels(writer, room) ? pending->data + pending->size : NULL;
}

static inline uint64_t nt_writer_end_labels(struct nt_writer *writer, const uint8_t *end)
{
	struct nt_table *labels = &writer->labels;

	labels->pending.size = end - labels->pending.data;
	labels->count++;
	if (labels->pending.size > NT_BLOCK_FULL)
		nt_emit_tables(writer);
	return writer->forgotten_labels + labels->count;
}

/* A ticket is good until the next sequence point. */
static inline bool nt_writer_has_labels(const struct nt_writer *writer, uint64_t ticket)
{
	return ticket > writer->forgotten_labels;
}

/*
 * More events of the thread, CPU and stack of the one just written. Between nt_run_begin() and
 * nt_run_end() the writer may be given schemas, label lists and losses, but no other call.
 *
 * A payload must be readable up to the next multiple of 16 bytes, and for 16 at least.
 */
struct nt_run {
	uint8_t *at;
	const uint8_t *end;
	uint64_t time;
	uint32_t count;
	uint32_t schema, labels, size; /* of the last row */
};

static inline struct nt_run nt_run_begin(struct nt_writer *writer)
{
	const struct nt_row *row = &writer->row;

	return (struct nt_run){ writer->at,  writer->block + NT_BLOCK_FULL,
				row->time,   0,
				row->schema, row->labels,
				row->size };
}

static inline void nt_run_end(struct nt_writer *writer, const struct nt_run *run)
{
	writer->at = run->at;
	writer->row.time = run->time;
	writer->row.schema = run->schema & ~NT_SCHEMA_NAMING;
	writer->row.labels = run->labels;
	writer->row.size = run->size;
	writer->block_events += run->count;
	if (run->time > writer->latest_unsorted)
		writer->latest_unsorted = run->time;
}

static inline bool nt_run_has_room(const struct nt_run *run)
{
	return run->at < run->end;
}

static inline uint8_t *nt_run_time(struct nt_run *run, uint8_t *at, uint64_t time)
{
	uint64_t delta = time - run->time;

	if (__builtin_expect(delta < 0x80, 1)) {
		*at = delta;
		run->time = time;
		return at + 1;
	}
	delta = time > run->time ? delta : 0;
	run->time += delta;
	return rt_encode_varuint(at, delta);
}

static inline void nt_run_payload(struct nt_run *run, uint8_t *at, const uint8_t *payload,
				  size_t size)
{
	memcpy(at, payload, 16);
	for (size_t done = 16; __builtin_expect(done < size, 0); done += 16)
		memcpy(at + done, payload + done, 16);
	run->at = at + size;
	run->count++;
}

/* An event that differs from the last only in its time and its payload's bytes. */
static inline void nt_run_repeat(struct nt_run *run, uint64_t time, const uint8_t *payload,
				 size_t size)
{
	*run->at = 0;
	nt_run_payload(run, nt_run_time(run, run->at + 1, time), payload, size);
}

/* Takes @event's schema, time, ticket and payload, which is at most NT_MAX_PAYLOAD. */
static inline __attribute__((always_inline)) void
nt_run_add(struct nt_writer *writer, struct nt_run *run, const struct nt_event *event)
{
	uint32_t labels = event->ticket ? event->ticket - writer->forgotten_labels : 0;
	uint8_t *at = run->at + 1, flags = 0;

	if (event->schema != run->schema) {
		flags |= NT_ROW_METADATA;
		at = rt_encode_varuint(at, event->schema & ~NT_SCHEMA_NAMING);
		if (event->schema & NT_SCHEMA_NAMING)
			writer->must_read = true;
	}
	at = nt_run_time(run, at, event->time);
	if (labels != run->labels) {
		flags |= NT_ROW_LABELS;
		at = rt_encode_varuint(at, labels);
	}
	if (event->size != run->size) {
		flags |= NT_ROW_SIZE;
		at = rt_encode_varuint(at, event->size);
	}
	*run->at = flags;
	run->schema = event->schema;
	run->labels = labels;
	run->size = event->size;
	nt_run_payload(run, at, event->payload, event->size);
}
