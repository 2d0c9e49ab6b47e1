/* SPDX-License-Identifier: MIT */
/*
 * Writes NetTrace version 6, in the subset that TraceEvent 3.1.23 and later accept.
 *
 * Events belong to streams, which the format calls capture threads. A stream is in time order
 * and numbers its events, so a gap tells of loss. Streams may overtake each other between
 * sequence points. Only nt_writer_open() and the two that return an id can fail: an event that
 * cannot be written is counted as lost. run.h has a faster way for events that are alike.
 */
#pragma once

#include <string.h>

#include "nettrace/rows.h"

struct nt_writer;

/* What the output holds so far. */
struct nt_totals {
	uint64_t bytes;
	uint64_t events;
	uint64_t lost;
};

/* Takes one or more whole blocks. @totals includes them. */
typedef void nt_output_fn(void *context, const void *data, size_t size,
			  const struct nt_totals *totals);

int nt_writer_open(struct nt_writer **writer, const struct nt_header *header, nt_output_fn *output,
		   void *context);
/* Ends the trace and frees the writer. */
void nt_writer_close(struct nt_writer *writer);
/* For an output that ends the trace itself, at a boundary. */
void nt_writer_free(struct nt_writer *writer);

/*
 * Interns a schema; returns its positive id or -errno. TraceEvent keeps one layout per provider
 * and event id, so a second layout is given an unused event id, which is stored in @schema.
 */
int nt_writer_schema(struct nt_writer *writer, struct nt_schema *schema);
/* The provider of the schema that came as number @index, from 0. NULL if there are fewer. */
const char *nt_writer_provider(const struct nt_writer *writer, uint32_t index);
/* Names a thread from its next event on. */
void nt_writer_name_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name);

/* Returns a stream's id or -errno. A removed stream's id is used again. */
int nt_writer_add_stream(struct nt_writer *writer);
void nt_writer_remove_stream(struct nt_writer *writer, int stream);

/*
 * An event that is older than its stream's last, or than the last sorted event or sequence
 * point, takes that time. Returns false if it was counted as lost. Here and in nt_writer_lost(),
 * @stream may be the error of nt_writer_add_stream().
 */
bool nt_writer_event(struct nt_writer *writer, int stream, const struct nt_event *event);
/* Telling of loss needs no memory. */
void nt_writer_lost(struct nt_writer *writer, int stream, uint64_t count);

/* The losses that the output has not been told yet. */
uint64_t nt_writer_unreported(struct nt_writer *writer);
/* Before the first schema: has their ids begin above @base, to follow another writer's rows. */
void nt_writer_skip_schemas(struct nt_writer *writer, uint32_t base);

/* Hands all events so far to the output. */
void nt_writer_flush(struct nt_writer *writer);
/* Flushes, reports loss, and lets readers release every event and forget every stack. */
void nt_writer_sequence_point(struct nt_writer *writer, uint64_t time);
/*
 * Flushes, at a time that all streams have reached. Adds a sequence point where it costs little,
 * or readers hold too much, or there is loss to report, or a @live reader waits for an event.
 */
void nt_writer_checkpoint(struct nt_writer *writer, uint64_t time, bool live);

/* Adds a sequence point after which no row refers to an earlier thread or stack. */
void nt_writer_forget(struct nt_writer *writer, uint64_t time);
/* Likewise, but if nothing was written since the last, only moves that on. Returns its time. */
uint64_t nt_writer_boundary(struct nt_writer *writer, uint64_t time);
/* Flushes, and says whether nothing was written since the last boundary. */
bool nt_writer_at_boundary(struct nt_writer *writer);

/* Writes the blocks that end a trace which was cut at a block's end. Returns their size. */
#define NT_MAX_TRAILER 256
size_t nt_cut_trailer(uint8_t out[NT_MAX_TRAILER], uint64_t time, uint64_t lost, const char *cause);
