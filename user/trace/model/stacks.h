/* SPDX-License-Identifier: MIT */
/*
 * Named stacks. Each distinct one gets a number, from 0, and is a list of the numbers of
 * functions.h. Views compare and count those, and no view turns an address into a name itself.
 */
#pragma once

#include "user/trace/model/functions.h"

struct rt_named_stack {
	uint32_t process;	   /* as a function */
	const uint32_t *functions; /* leaf first; a frame has one for each of its locations */
	size_t depth;
};

/* A zeroed one is empty. The texts and lists that it gives hold until it takes more. */
struct rt_stacks {
	bool by_line;	 /* a function has a number for each of its lines, where they are known */
	bool by_address; /* and for each address */
	union {
		struct rt_functions table;
		struct rt_dict functions; /* its keys: @functions.count of them */
	};
	struct rt_dict stacks;

	struct rt_name_cache *cache;
	uint32_t clearings;
	rt_vector(uint32_t) list;
	struct rt_buffer text;
};

void rt_stacks_free(struct rt_stacks *stacks);
/* Forgets every function and stack, for a view that must not grow with the trace. */
void rt_stacks_clear(struct rt_stacks *stacks);

/*
 * The number of the stack of the event that @trace just gave, or -errno. An event without one has
 * the function "[no stack]". A @type, in UTF-16, becomes a leaf in the module "[type]".
 */
int rt_stacks_take(struct rt_stacks *stacks, const struct rt_trace *trace,
		   const struct nt_read_event *event, struct rt_cursor type);
/*
 * Likewise the innermost function of that stack's frame at @depth, with its line. Only after
 * rt_stacks_take() of the same event.
 */
int rt_stacks_take_line(struct rt_stacks *stacks, const struct rt_trace *trace,
			const struct nt_read_event *event, size_t depth);

struct rt_named_stack rt_stacks_stack(const struct rt_stacks *stacks, uint32_t number);

#define rt_stacks_function(stacks, number) rt_functions_at(&(stacks)->table, number)
#define rt_stacks_mapping(stacks, number) rt_functions_mapping(&(stacks)->table, number)
