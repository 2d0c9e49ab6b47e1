/* SPDX-License-Identifier: MIT */
/* What the reader's files share. */
#pragma once

#include "nettrace/read.h"
#include "nettrace/read_cursor.h"
#include "nettrace/table.h"

/* Definitions that are forgotten together. They never move, so waiting events point at them. */
struct nt_scope {
	struct nt_table ids;	/* to a pointer */
	struct nt_buffer owned; /* pointers to free */
	size_t cost;
};

struct nt_thread_row {
	struct nt_read_thread thread;
	uint32_t sequence;   /* the last that it is known to have captured */
	uint64_t removed_at; /* an offset, or 0 */
};

struct nt_read_block {
	uint64_t offset; /* of @data in the input */
	size_t size;
	size_t users;
	bool compressed;
	uint8_t data[];
};

struct nt_reader {
	struct nt_source source;
	struct nt_read_header header;
	struct nt_read_status status;
	bool ended;
	uint64_t default_pid;

	struct nt_scope lasting; /* the header, and the schemas by their rows' bytes */
	struct nt_scope schemas, threads, stacks;
	uint64_t point_offset; /* of the last sequence point */
	uint32_t point_flags;
	bool draining; /* every event goes out before that point takes effect */

	struct nt_buffer heap; /* of the runs that wait, oldest first */
	size_t held;
	uint64_t horizon; /* events up to here are released */
	uint64_t latest;  /* the newest event given out */
	bool given;	  /* the oldest run's event is with the caller */

	struct nt_cursor input;
	uint8_t buffer[256 << 10];
};

static inline uint64_t nt_offset(const struct nt_read_block *block, const uint8_t *at)
{
	return block->offset + (at - block->data);
}

static inline int64_t nt_nanoseconds(const struct nt_read_header *header, int64_t ticks)
{
	if (header->ticks_per_second == 1000000000)
		return ticks;
	return (int64_t)((__int128)ticks * 1000000000 / header->ticks_per_second);
}

/* read.c */

/* Reads and uses the next block. Returns whether more may follow. */
bool nt_read_next_block(struct nt_reader *reader);
/* Ends the reading; the first cause stands. Returns false. */
bool nt_reader_stop(struct nt_reader *reader, enum nt_ending ending, uint64_t offset,
		    const char *format, ...) __attribute__((format(printf, 4, 5)));

/* read_scope.c. What returns NULL or false there, but a find, has stopped the reader. */

/* Zeroed. */
void *nt_scope_alloc(struct nt_reader *reader, struct nt_scope *scope, size_t size);
const char *nt_scope_text(struct nt_reader *reader, struct nt_scope *scope, struct nt_cursor text);
/* Where the pointer for a key is kept; it starts as NULL. */
void **nt_scope_slot(struct nt_reader *reader, struct nt_scope *scope, const void *key,
		     size_t size);
void *nt_scope_find(const struct nt_scope *scope, uint64_t id);
void nt_scope_clear(struct nt_scope *scope);

/* read_definitions.c and read_schemas.c */

void nt_read_trace_block(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_schemas(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_threads(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_stacks(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_removed_threads(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_sequence_point(struct nt_reader *reader, const struct nt_read_block *block);
void nt_pass_sequence_point(struct nt_reader *reader);

/* Counts the events up to @sequence that @capture has not shown. A step back counts nothing. */
static inline void nt_count_gap(struct nt_reader *reader, struct nt_thread_row *capture,
				uint32_t sequence)
{
	uint32_t gap = sequence - capture->sequence;

	if (gap <= INT32_MAX) {
		reader->status.lost += gap;
		capture->sequence = sequence;
	}
}

/* read_events.c */

void nt_read_events(struct nt_reader *reader, struct nt_read_block *block);
void nt_drop_events(struct nt_reader *reader);
