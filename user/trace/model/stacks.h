/* SPDX-License-Identifier: MIT */
/*
 * Named stacks. Each distinct function and each distinct stack gets one number, from 0, whichever
 * addresses, process or input it came from. Views compare and count those numbers, and no view
 * turns an address into a name itself.
 */
#pragma once

#include "user/trace/model/trace.h"

/* Also a process's or a thread's name, or the type of a block or an exception. */
struct rt_function {
	const char *name;
	const char *module; /* or "" */
	const char *file;
	uint32_t line; /* in @file; 0 unless the table is @by_line */
	enum rt_frame_kind kind;
	bool unnamed; /* @name is made of an address */
};

struct rt_function_traits {
	uint8_t kind, unnamed;
};

struct rt_named_stack {
	uint32_t process;	   /* as a function */
	const uint32_t *functions; /* leaf first; a frame has one for each of its locations */
	size_t depth;
};

/* A zeroed one is empty. The texts and lists that it gives hold until it takes more. */
struct rt_stacks {
	bool by_line; /* a function is one for each of its lines, where they are known */
	struct rt_dict functions, stacks;

	rt_vector(struct rt_function_traits) traits; /* by function */
	struct rt_name_cache *cache;
	uint32_t clearings;
	rt_vector(uint32_t) list;
	struct rt_buffer key, text;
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
/* The number of a thread's or a process's @name as a function, or -errno. */
int rt_stacks_add_name(struct rt_stacks *stacks, const char *name);

struct rt_named_stack rt_stacks_stack(const struct rt_stacks *stacks, uint32_t number);
struct rt_function rt_stacks_function(const struct rt_stacks *stacks, uint32_t number);
