/* SPDX-License-Identifier: MIT */
/* The stacks of one or two profiles, cut down to what a page can hold. */
#pragma once

#include "user/trace/model/hot.h"

/* A profile's heaviest stacks stay whole within these. The others keep only their leaf. */
#define RT_PAGE_MAX_STACKS 500000
#define RT_PAGE_MAX_FRAMES 16000000
#define RT_PAGE_MAX_STACK_CELLS 1500000
/* Functions past this share one name. */
#define RT_PAGE_MAX_NAME_BYTES (16 << 20)

struct rt_page_stack {
	uint32_t first, depth; /* in the page's @frames: its process, then outermost first */
	uint32_t leaf;	       /* the function that has the self weight */
	uint32_t row;	       /* of the profile that it came from; UINT32_MAX for the baseline's */
	uint64_t weight;
	double variance; /* of @weight */
	uint64_t old;	 /* its weight in the baseline */
};

/* Its texts are its profile's. */
struct rt_page_function {
	const char *name, *module;
	const char *file; /* of its hottest line, if @line is not 0 */
	uint32_t line;
	bool kernel;
	bool called; /* and not inlined, in some stack */
};

/* Zeroed at first. */
struct rt_page_stacks {
	rt_vector(struct rt_page_stack) stacks; /* distinct, in the order of their frames */
	rt_vector(uint32_t) frames;		/* indices in @functions */
	rt_map(struct rt_page_function) functions;
	uint64_t shortened; /* the weight of the stacks that are not whole */
	bool unnamed;	    /* some functions share a name */
};

/*
 * @places gives the number of cells that each of @profile's rows has, and takes its index in
 * @stacks. With a @baseline, a name is one function, in the module where it was first. 0 or
 * -ENOMEM.
 */
int rt_page_stacks_make(struct rt_page_stacks *kept, const struct rt_profile *profile,
			const struct rt_profile *baseline, uint32_t *places);
void rt_page_stacks_free(struct rt_page_stacks *kept);
