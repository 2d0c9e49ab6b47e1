/* SPDX-License-Identifier: MIT */
/* The stacks that a page holds: those of one or two profiles, within limits, under one naming. */
#pragma once

#include "user/trace/model/profile.h"

/* A profile's heaviest stacks stay whole within these. The others keep only their leaf. */
#define RT_PAGE_MAX_STACKS 500000
#define RT_PAGE_MAX_FRAMES 16000000
#define RT_PAGE_MAX_STACK_CELLS 1500000
/* Functions past this share one name. */
#define RT_PAGE_MAX_NAME_BYTES (16 << 20)

struct rt_page_stack {
	uint64_t weight;
	double variance; /* of @weight */
	uint64_t old;	 /* its weight in the baseline */
	uint32_t below;	 /* the frames below the one that has the self weight */
};

struct rt_page_stacks {
	struct rt_dict functions; /* each as it is packed */
	bool by_name; /* the caller's: a name is one function, in the module where it was first */
	struct rt_dict names;  /* to the index in @functions + 1 */
	struct rt_dict stacks; /* the process, then outermost first; to a rt_page_stack */
	uint64_t shortened;    /* the weight of the stacks that are not whole */
	bool unnamed;	       /* some functions share a name */
};

void rt_page_stacks_init(struct rt_page_stacks *kept);
void rt_page_stacks_free(struct rt_page_stacks *kept);

/*
 * @stacks gives the number of cells that each of the profile's stacks has, and takes its index in
 * @kept. It is NULL for the baseline. 0 or -ENOMEM.
 */
int rt_page_stacks_add(struct rt_page_stacks *kept, const struct rt_profile *profile,
		       uint32_t *stacks);
