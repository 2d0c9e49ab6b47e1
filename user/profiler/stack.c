// SPDX-License-Identifier: MIT
#include "user/profiler/stack.h"

static void add_part(struct rt_stack *stack, const struct rt_mappings *mappings,
		     const __u64 *frames, size_t depth)
{
	for (size_t i = 0; i < depth; i++) {
		uint64_t address = frames[i];
		struct rt_mapping *mapping = rt_mappings_find(mappings, address);

		/* The walk has met code that keeps something else in the frame pointer. */
		if (!mapping && (i > 0 || !address))
			return;
		stack->addresses[stack->depth] = address;
		stack->mappings[stack->depth++] = mapping;
	}
}

void rt_stack_build(struct rt_stack *stack, const struct rt_process *process,
		    const struct rt_sample *sample)
{
	stack->depth = 0;
	add_part(stack, &process->kernel, sample->frames, sample->kernel_depth);
	add_part(stack, &process->mappings, sample->frames + sample->kernel_depth,
		 sample->user_depth);
}

bool rt_stack_request_names(const struct rt_stack *stack)
{
	bool loaded = true;

	for (uint32_t i = 0; i < stack->depth; i++)
		if (stack->mappings[i] && !rt_module_symbols(stack->mappings[i]->module))
			loaded = false;
	return loaded;
}
