/* SPDX-License-Identifier: MIT */
/* What the reader's files share. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/cursor.h"
#include "user/base/dict.h"
#include "user/base/pqueue.h"

#define NT_RECENT_IDS 64
#define NT_BLOCK_ORDERS 26

/* Definitions that are forgotten together. They never move, so waiting events point at them. */
struct nt_scope {
	rt_vector(void *) dense; /* by the ids that count up from about 0 */
	struct rt_dict ids;	 /* every other key, to a pointer */
	struct {
		uint64_t id;
		void *value;
	} recent[NT_RECENT_IDS];  /* found in @ids */
	rt_vector(void *) chunks; /* to free */
	uint8_t *room;		  /* in a chunk */
	size_t room_size;
	size_t cost;
};

struct nt_thread_row {
	struct nt_read_thread thread;
	uint32_t sequence;   /* the last that it is known to have captured */
	uint64_t blind;	     /* the reader's count, when @sequence was set */
	uint64_t removed_at; /* an offset, or 0 */
};

struct nt_label_list {
	struct nt_read_labels labels;
	struct nt_overrides {
		uint64_t keywords;
		uint32_t kinds; /* a bit for each label kind that is there */
		uint8_t opcode, level, version, unused;
	} overrides;
};

struct nt_read_block {
	uint64_t offset; /* of @data in the input */
	size_t size;
	size_t users;
	rt_vector(struct nt_read_event) entries; /* one for each row that is not plain */
	struct nt_read_block *next;		 /* among the spare ones */
	unsigned order;				 /* of two, for the room in @data */
	uint8_t data[];
};

struct nt_waiting {
	int64_t time;
	struct nt_read_run *run;
};

struct nt_reader {
	struct nt_source source;
	struct nt_read_header header;
	struct nt_read_status status;
	bool ended;
	uint64_t default_pid;
	uint64_t tick; /* in nanoseconds, or 0 if that is no whole number */
	struct nt_range range;
	uint64_t blind; /* counts the blocks whose sequence numbers went unseen */

	struct nt_scope lasting;  /* the header, and the schemas by their rows' bytes */
	struct nt_scope variants; /* of schemas, by the labels that override them */
	struct nt_scope schemas, threads, stacks, labels;
	size_t defined; /* the cost of them all */
	uint32_t schema_count;
	uint64_t stack_count;
	struct rt_buffer scratch;
	uint64_t point_offset; /* of the last sequence point */
	uint32_t point_flags;
	bool draining; /* every event goes out before that point takes effect */

	struct nt_read_block *spare[NT_BLOCK_ORDERS];
	size_t spare_size;
	rt_vector(uint32_t) run_starts;	   /* among the entries of the block that is coming in */
	rt_vector(struct nt_waiting) runs; /* a priority queue */
	size_t held;
	uint64_t scanned;	   /* the ticks of the last row that came in */
	int64_t horizon;	   /* events up to here are released */
	int64_t latest;		   /* the newest event given out */
	struct nt_read_run *given; /* the oldest run, while its event is with the caller */
	int64_t clear;		   /* before this time, events are released and in the range */
	int64_t until; /* and before this one, the oldest run's are also older than any other's */

	size_t last_block_size;
	struct rt_cursor input;
	uint8_t buffer[32 << 10];
};

static inline uint64_t nt_offset(const struct nt_read_block *block, const uint8_t *at)
{
	return block->offset + (at - block->data);
}

static inline int64_t nt_nanoseconds(const struct nt_reader *reader, uint64_t ticks)
{
	if (__builtin_expect(reader->tick != 0, 1))
		return (int64_t)(ticks * reader->tick);
	return (int64_t)((__int128)(int64_t)ticks * 1000000000 / reader->header.ticks_per_second);
}

/* From the trace's start. */
static inline int64_t nt_time(const struct nt_reader *reader, uint64_t ticks)
{
	return nt_nanoseconds(reader, ticks - reader->header.start_ticks);
}

static inline bool nt_is_old(const struct nt_reader *reader)
{
	return reader->header.version < NT_FORMAT_VERSION;
}

/* read.c */

/* Ends the reading; the first cause stands. These return false. */
bool nt_reader_stop(struct nt_reader *reader, enum nt_ending ending, uint64_t offset,
		    const char *format, ...) __attribute__((format(printf, 4, 5)));
bool nt_reader_fail(struct nt_reader *reader, int err);
bool nt_stop_at_cut(struct nt_reader *reader);
/* Returns less than @size only at the input's end. Without @data it drops the bytes. */
size_t nt_read_some(struct nt_reader *reader, void *data, size_t size);
/* Takes all of @size bytes, or stops the reader at the cut. */
bool nt_read_bytes(struct nt_reader *reader, void *data, size_t size);
/* Reads and uses the content of a block, whose framing began at @offset. */
void nt_read_block(struct nt_reader *reader, unsigned kind, size_t size, uint64_t offset);
void nt_read_next_block(struct nt_reader *reader);

/* signature.c */

bool nt_read_signature(struct nt_reader *reader);
bool nt_refuse_version(struct nt_reader *reader, uint32_t version);

/* blocks.c */

/* With room for @size bytes and the slack. NULL has stopped the reader. */
struct nt_read_block *nt_new_block(struct nt_reader *reader, size_t size);
void nt_release_block(struct nt_reader *reader, struct nt_read_block *block);
void nt_free_spare_blocks(struct nt_reader *reader);
size_t nt_block_cost(const struct nt_read_block *block);
/* Makes room for an entry. One that is older than the last, or is the first, starts a run. */
bool nt_prepare_entry(struct nt_reader *reader, struct nt_read_block *block, bool starts_run);

/* objects.c: the framing of versions before 6. */

void nt_read_next_object(struct nt_reader *reader);

/* netperf.c */

void nt_read_netperf_events(struct nt_reader *reader, struct nt_read_block *block);

/* scope.c. What returns NULL or false there, but a find, has stopped the reader. */

/* Zeroed. */
void *nt_scope_alloc(struct nt_reader *reader, struct nt_scope *scope, size_t size);
const char *nt_scope_text(struct nt_reader *reader, struct nt_scope *scope, struct rt_cursor text);
/* Where the pointer for a key is kept; it starts as NULL. A scope has keys or ids, not both. */
void **nt_scope_slot(struct nt_reader *reader, struct nt_scope *scope, const void *key,
		     size_t size);
/* Takes NULL for a @value that could not be made. */
bool nt_scope_define(struct nt_reader *reader, struct nt_scope *scope, uint64_t id, void *value);
void *nt_scope_find_sparse(struct nt_scope *scope, uint64_t id);
void nt_scope_clear(struct nt_reader *reader, struct nt_scope *scope);

static inline void *nt_scope_find(struct nt_scope *scope, uint64_t id)
{
	if (__builtin_expect(id < rt_count(&scope->dense) && scope->dense.items[id], 1))
		return scope->dense.items[id];
	if (scope->recent[id % NT_RECENT_IDS].id == id && scope->recent[id % NT_RECENT_IDS].value)
		return scope->recent[id % NT_RECENT_IDS].value;
	return nt_scope_find_sparse(scope, id);
}

/* definitions.c */

void nt_read_trace_block(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_threads(struct nt_reader *reader, const struct nt_read_block *block);
struct nt_thread_row *nt_define_thread(struct nt_reader *reader, uint64_t index, uint64_t tid);
extern const struct nt_read_stack nt_no_stack;
struct nt_read_stack *nt_read_stack(struct nt_reader *reader, struct rt_cursor row,
				    uint64_t offset);
void nt_read_stacks(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_removed_threads(struct nt_reader *reader, const struct nt_read_block *block);
void nt_read_sequence_point(struct nt_reader *reader, const struct nt_read_block *block);
void nt_pass_sequence_point(struct nt_reader *reader);
/* Counts the events up to @sequence that @capture has not shown. A step back counts nothing. */
void nt_count_gap(struct nt_reader *reader, struct nt_thread_row *capture, uint32_t sequence,
		  uint64_t ticks);

/* NULL if it is not defined. Before version 6 a thread has no row, and its id is its index. */
static inline struct nt_thread_row *nt_find_thread(struct nt_reader *reader, uint64_t index)
{
	struct nt_thread_row *thread = nt_scope_find(&reader->threads, index);

	return thread || !nt_is_old(reader) ? thread : nt_define_thread(reader, index, index);
}

/* schemas.c, fields.c and runtime.c */

struct nt_schema_parser {
	struct nt_reader *reader;
	struct nt_read_schema *schema;
	uint64_t offset;
	bool tagged; /* within a tag of version 5 */
};

void nt_read_schemas(struct nt_reader *reader, const struct nt_read_block *block);
/* Takes a row of any version, from its id on. */
bool nt_read_schema(struct nt_reader *reader, struct rt_cursor row, uint64_t offset);
bool nt_malformed_schema(struct nt_schema_parser *parser, const char *what);
struct nt_read_field *nt_add_fields(struct nt_schema_parser *parser, size_t count);
const char *nt_take_name(struct nt_reader *reader, struct rt_cursor *in);
bool nt_take_members(struct nt_schema_parser *parser, struct rt_cursor *in,
		     struct nt_read_field *object, unsigned depth);
/* Adds what we know of the events of .NET's runtime, whose metadata is mostly empty. */
bool nt_complete_schema(struct nt_schema_parser *parser);

/* labels.c */

extern const struct nt_label_list nt_no_labels;
void nt_read_labels(struct nt_reader *reader, const struct nt_read_block *block);
/* Before version 6 a row has two GUIDs of its own. Each may be NULL or zeros. */
const struct nt_label_list *nt_old_labels(struct nt_reader *reader, const uint8_t *activity,
					  const uint8_t *related);
const struct nt_read_schema *nt_override_schema(struct nt_reader *reader,
						const struct nt_read_schema *schema,
						const struct nt_overrides *overrides);

static inline const struct nt_label_list *nt_find_labels(struct nt_reader *reader, uint32_t id)
{
	return id ? nt_scope_find(&reader->labels, id) : &nt_no_labels;
}

/* rows.c */

/* Given the start of an event block. True if that was all that is needed of it. */
bool nt_skip_events(struct nt_reader *reader, struct rt_cursor start);
void nt_read_events(struct nt_reader *reader, struct nt_read_block *block);
/* A metadata block before version 6 is laid out as an event block. */
void nt_read_old_schemas(struct nt_reader *reader, const struct nt_read_block *block);

/* events.c */

/* Has the entries of @block wait for their turn; releases it after the last. */
void nt_queue_events(struct nt_reader *reader, struct nt_read_block *block);
void nt_drop_events(struct nt_reader *reader);
