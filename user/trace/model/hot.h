/* SPDX-License-Identifier: MIT */
/* Where a profile's weight lies: every view's Self and Total, by function, line or file. */
#pragma once

#include "user/trace/model/profile.h"

/* Lines and files need a profile by line. Code without one counts by function, or by module. */
enum rt_grouping {
	RT_BY_FUNCTION,
	RT_BY_LINE,
	RT_BY_FILE,
};

struct rt_hot {
	uint32_t function; /* which stands for its group */
	uint64_t self;
	uint64_t total;	 /* a group counts once in a stack, however often it is there */
	double variance; /* of @self */
};

/*
 * Where in @stack the function is that has its self weight. Standard code that was inlined counts
 * as its caller's own. So does the kernel off the CPU, as every thread blocks in the scheduler.
 */
size_t rt_profile_leaf(const struct rt_profile *profile, struct rt_profile_stack stack);
/*
 * Sums the weights into @hot, which is zeroed, by the group that @group_of gives each function. It
 * leaves their @function to the caller.
 */
void rt_profile_sum(const struct rt_profile *profile, const uint32_t *group_of, struct rt_hot *hot);

/* The caller frees what these give. It is NULL if memory ran out. */

/* For each function, the one that stands for its group: of a line or a file, the hottest. */
uint32_t *rt_profile_groups(const struct rt_profile *profile, enum rt_grouping by);
/* The groups by self weight, then total. */
struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, enum rt_grouping by,
				  size_t *count);
/* For each base function, its hottest line as a function + 1, or 0. Needs @weighs_lines. */
uint32_t *rt_profile_hottest_lines(const struct rt_profile *profile);
