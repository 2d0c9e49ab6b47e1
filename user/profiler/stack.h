/* SPDX-License-Identifier: MIT */
/* A sample's frames as the trace has them: every address lies in the function that it stands for.
 */
#pragma once

#include "user/profiler/processes.h"

/* Leaf first. */
struct rt_stack {
	uint32_t depth;
	uint64_t addresses[2 * RT_PART_FRAMES];
	struct rt_mapping *mappings[2 * RT_PART_FRAMES]; /* a leaf may have none */
};

void rt_stack_build(struct rt_stack *stack, const struct rt_process *process,
		    const struct rt_sample *sample);
/* Asks for the symbols of every frame, and says whether they are all there. */
bool rt_stack_request_names(const struct rt_stack *stack);
