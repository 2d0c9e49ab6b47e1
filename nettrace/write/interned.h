/* SPDX-License-Identifier: MIT */
/*
 * What a writer's events refer to by number: schemas, threads, stacks and label lists. Each is
 * written once, in a block that goes out ahead of the first event that needs it.
 */
#pragma once

#include "nettrace/write/writer.h"
#include "user/base/dict.h"

/* Set in the id of a schema whose events may name processes, modules or code. Not written. */
#define NT_SCHEMA_NAMING (1u << 30)

struct nt_output {
	nt_output_fn *write;
	void *context;
	struct nt_totals totals;
};

static inline void nt_emit(struct nt_output *output, const void *data, size_t size)
{
	output->totals.bytes += size;
	output->write(output->context, data, size, &output->totals);
}

/* Rows that wait to go out as one block. */
struct nt_pending {
	struct rt_buffer rows;
	uint32_t count;
};

/* Stacks or label lists: numbered from 1, anew after each sequence point. */
struct nt_lists {
	struct rt_dict table;
	struct nt_pending pending;
	uint32_t count;
	uint64_t forgotten; /* how many came before the last sequence point */
};

struct nt_interned {
	struct nt_output *output;
	bool narrow;
	struct rt_dict schemas;	  /* metadata rows, to the event id that each was given */
	struct rt_dict event_ids; /* an event id as a u16, then its provider with the NUL */
	struct rt_dict threads;	  /* by pid and tid */
	struct nt_pending new_schemas, new_threads;
	struct nt_lists stacks, labels;
	struct rt_buffer scratch;
	uint32_t schema_base;
	uint32_t thread_rows;
	uint64_t last_thread;	    /* the pid and tid that were looked up last */
	uint32_t last_thread_index; /* 0 if none */
};

void nt_interned_init(struct nt_interned *interned, struct nt_output *output, bool narrow);
void nt_interned_free(struct nt_interned *interned);
void nt_interned_flush(struct nt_interned *interned);
void nt_interned_forget_lists(struct nt_interned *interned);
void nt_interned_forget_threads(struct nt_interned *interned, bool keep_names);

/* As nt_writer_schema(). */
int nt_intern_schema(struct nt_interned *interned, struct nt_schema *schema);
void nt_interned_name_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid,
			     const char *name);

/* As nt_writer_begin_labels() and nt_writer_end_labels(). */
uint8_t *nt_interned_begin_labels(struct nt_interned *interned, size_t room);
uint32_t nt_interned_end_labels(struct nt_interned *interned, const uint8_t *end);

/* These return a row's number, or 0 if memory ran out. */
uint32_t nt_interned_add_stack(struct nt_interned *interned, const uint64_t *stack, size_t depth);
uint32_t nt_intern_labels(struct nt_interned *interned, const struct nt_labels *labels);
uint32_t nt_interned_add_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid,
				const char *name);
uint32_t nt_intern_other_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid);

/* 0 unless it is the thread that was looked up last. */
static inline uint32_t nt_interned_last_thread(const struct nt_interned *interned, uint32_t pid,
					       uint32_t tid)
{
	return interned->last_thread == ((uint64_t)pid << 32 | tid) ? interned->last_thread_index
								    : 0;
}

static inline uint32_t nt_intern_thread(struct nt_interned *interned, uint32_t pid, uint32_t tid)
{
	return nt_interned_last_thread(interned, pid, tid)
		       ?: nt_intern_other_thread(interned, pid, tid);
}

static inline uint32_t nt_intern_stack(struct nt_interned *interned, const uint64_t *stack,
				       size_t depth)
{
	size_t kept = depth < NT_MAX_FRAMES ? depth : NT_MAX_FRAMES;
	int index = rt_dict_find(&interned->stacks.table, stack, kept * sizeof(*stack));

	return index >= 0 ? (uint32_t)index + 1 : nt_interned_add_stack(interned, stack, kept);
}
