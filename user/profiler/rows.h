/* SPDX-License-Identifier: MIT */
/* Writes samples, and before them whatever names they need, in the form that stock tools read. */
#pragma once

#include "user/profiler/stack.h"

enum rt_row_kind {
	RT_ROW_PROCESS,
	RT_ROW_MAPPING,
	RT_ROW_SYMBOL,
	RT_ROW_CPU,
	RT_ROW_CSWITCH,
	RT_ROW_THREAD_SAMPLE,
	RT_ROW_KINDS,
};

/* Set the first two and leave the rest zero. */
struct rt_rows {
	struct rt_profiler_output *output;
	uint64_t period;
	int schemas[RT_ROW_KINDS];
	uint64_t mapping_ids, symbol_ids;
	struct nt_buffer payload;
};

/* Who ran where, and when. */
struct rt_moment {
	uint64_t time;
	uint32_t pid, tid, cpu;
};

/* Writes what the kind of @sample asks for. */
void rt_rows_sample(struct rt_rows *rows, const struct rt_moment *moment,
		    struct rt_process *process, const struct rt_sample *sample,
		    const struct rt_stack *stack);
/* Says that the thread's last sample stands for no time after @moment. */
void rt_rows_end_burst(struct rt_rows *rows, const struct rt_moment *moment);
void rt_rows_free(struct rt_rows *rows);
