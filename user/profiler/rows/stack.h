/* SPDX-License-Identifier: MIT */
/* A sample's frames as the trace has them. A walk that was left unfinished is finished here. */
#pragma once

#include "user/profiler/processes/processes.h"
#include "user/profiler/tables/tables.h"

#define RT_STACK_FRAMES (RT_PART_FRAMES + RT_USER_FRAMES + 1)

/* Leaf first. */
struct rt_stack {
	uint32_t depth;
	uint64_t addresses[RT_STACK_FRAMES];
	struct rt_mapping *mappings[RT_STACK_FRAMES]; /* a leaf may have none */
	const struct rt_module *unsaved; /* an interpreter whose frames the sample lacks, or NULL */
};

/*
 * Without @tables, a copy is walked by its frame pointers. Returns false if a table is still being
 * compiled; the stack then ends there, with a marker.
 */
bool rt_stack_build(struct rt_stack *stack, struct rt_process *process,
		    const struct rt_sample *sample, struct rt_tables *tables);
