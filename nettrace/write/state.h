/* SPDX-License-Identifier: MIT */
/*
 * A writer's insides. writer.c has the events. interned.c has what they refer to by number:
 * schemas, threads, stacks and label lists. Each of those is written once, in a block that goes out
 * ahead of the first event that needs it.
 */
#pragma once

#include "nettrace/write/writer.h"
#include "user/base/map.h"
#include "user/base/vector.h"

/* Set in the id of a schema whose events may name processes, modules or code. Not written. */
#define NT_SCHEMA_NAMING (1u << 30)
/* No row starts past this, which keeps blocks far below the format's 16 MB. */
#define NT_BLOCK_FULL (32 << 10)

/* Rows that are numbered from 1. Those of stacks and labels start anew at each sequence point. */
struct nt_table {
	struct rt_buffer pending; /* the block of those that wait to go out */
	uint32_t count, emitted;
};

struct nt_known_schema {
	uint32_t number, event_id;
};

struct nt_known_thread {
	uint32_t number; /* 0 until it needs a row */
	char name[60];
};

struct nt_stream {
	bool used;
	uint32_t index;	   /* of its thread row; 0 until it needs one */
	uint32_t sequence; /* these two leave out the open block */
	uint64_t time;
	uint64_t lost; /* not yet reported */
};

/* The compressed header's fields. */
struct nt_row {
	uint32_t schema, cpu, thread, stack, labels, size;
	uint64_t time;
};

struct nt_writer {
	nt_output_fn *output;
	void *context;
	struct nt_totals totals;
	bool narrow;
	struct rt_buffer scratch;
	rt_vector(struct nt_stream) streams;

	uint64_t floor;		  /* no event may be older */
	uint64_t latest_unsorted; /* since the last sequence point; readers hold it back */
	uint64_t boundary_bytes;  /* totals.bytes at the last boundary */
	uint64_t interval_start;  /* totals.bytes at the last sequence point */

	struct nt_table schemas, threads, stacks, labels;
	rt_map(struct nt_known_schema) known_schemas; /* by metadata row */
	rt_map(struct nt_known_thread) known_threads; /* by pid and tid */
	struct rt_dict event_ids; /* an event id as a u16, then its provider with the NUL */
	rt_map(uint32_t) known_stacks, known_labels;
	uint64_t forgotten_labels; /* how many lists came before the last sequence point */
	uint64_t last_thread;	   /* the pid and tid that were looked up last */
	uint32_t last_thread_row;  /* 0 if none */

	/* The open block. TraceEvent wants one stream to a block, unless all is sorted. */
	int stream;
	struct nt_row row; /* its last */
	uint64_t first_time;
	uint32_t block_events;
	uint64_t block_lost;
	bool must_read; /* it has names or an inner gap, so no reader may skip it */
	uint8_t *at;
	uint8_t block[NT_BLOCK_FULL + NT_MAX_PAYLOAD + 128];
};

static inline void nt_emit(struct nt_writer *writer, const void *data, size_t size)
{
	writer->totals.bytes += size;
	writer->output(writer->context, data, size, &writer->totals);
}

void nt_emit_tables(struct nt_writer *writer);
/* Makes @room for a list behind those that wait. False if memory ran out. */
bool nt_reserve_labels(struct nt_writer *writer, size_t room);
void nt_forget_lists(struct nt_writer *writer);

/* These return a row's number, or 0 if memory ran out. */
uint32_t nt_add_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid, const char *name);
uint32_t nt_intern_thread(struct nt_writer *writer, uint32_t pid, uint32_t tid);
uint32_t nt_intern_stack(struct nt_writer *writer, const uint64_t *stack, size_t depth);
uint32_t nt_intern_labels(struct nt_writer *writer, const struct rt_buffer *list);
