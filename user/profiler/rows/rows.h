/* SPDX-License-Identifier: MIT */
/* Writes rows, and samples in the form that stock tools read. */
#pragma once

#include "user/profiler/rows/kinds.h"
#include "user/profiler/rows/lines.h"
#include "user/profiler/rows/stack.h"
#include "user/profiler/runtimes/descriptions.h"

#define RT_NAMED_BITS 14

struct rt_latest_sample {
	uint32_t tid;
	uint64_t end; /* of the time that it stands for */
	struct rt_stack stack;
};

/* Set the first two and leave the rest zero. */
struct rt_rows {
	struct rt_profiler_output *output;
	uint64_t period;
	int schemas[RT_ROW_KINDS];
	uint64_t mapping_ids, symbol_ids, metadata_ids;
	struct rt_dict metadata; /* summaries of modules; the id is the index, past @metadata_ids */
	uint64_t named[1 << RT_NAMED_BITS];	/* hashes of addresses that need no further row */
	struct rt_lines lines;			/* gets none unless it is opened */
	struct rt_descriptions descriptions;	/* of interpreted functions */
	uint64_t table_seed;			/* of their line tables' keys, or 0 */
	bool has_blocked;			/* some thread has, and so @latest is kept */
	rt_map(struct rt_latest_sample) latest; /* by CPU */
	const struct nt_labels *labels;		/* of the rows that have a stack, or NULL */
	struct rt_buffer payload, spare;
};

union rt_row_value {
	uint64_t number;
	const char *text;
};

/* Writes a row without a stack, from a value in braces for each field of its schema. */
#define rt_row(target, kind, ...) \
	rt_rows_write(target, kind, (const union rt_row_value[]){ __VA_ARGS__ })
void rt_rows_write(const struct rt_row_target *target, enum rt_row_kind kind,
		   const union rt_row_value *values);
void rt_rows_write_payload(const struct rt_row_target *target, enum rt_row_kind kind,
			   const void *payload, size_t size);
/* Gives @offset in a line table one location: a function's id, a file's id and a line. */
void rt_rows_write_location(const struct rt_row_target *target, uint64_t table, uint64_t offset,
			    const uint32_t location[3]);

/* Writes what the kind of @sample asks for. */
void rt_rows_sample(struct rt_rows *rows, const struct rt_moment *moment,
		    struct rt_process *process, const struct rt_sample *sample,
		    const struct rt_stack *stack);
/* Says that the thread's last sample stands for no time after @moment. */
void rt_rows_end_burst(struct rt_rows *rows, const struct rt_moment *moment);
/* At a boundary. Ids go on, so that a trace which is not cut there has none twice. */
void rt_rows_forget(struct rt_rows *rows);
void rt_rows_free(struct rt_rows *rows);
