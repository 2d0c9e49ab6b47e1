// SPDX-License-Identifier: MIT
/* Leads from the standard library of C++ or Rust, often a table's top rows, to its callers. */
#include <stdlib.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"
#include "user/trace/model/conventions.h"

#define LEAST_SHARE 10.0 /* of the library, in percent */
#define MAX_ROWS 10

static bool is_own(struct rt_function function)
{
	return !function.standard && function.kind != RT_FRAME_KERNEL &&
	       function.kind != RT_FRAME_MARKER && !rt_module_is_runtime(function.module) &&
	       !strstr(function.name, "@plt");
}

/* The program's function, if it reached @stack's leaf through the standard library; or -1. */
static long find_caller(const struct rt_profile *profile, struct rt_profile_stack stack)
{
	size_t leaf = rt_profile_leaf(profile, stack);
	bool standard = false;

	for (size_t i = leaf; i < stack.depth; i++) {
		struct rt_function function = rt_profile_function(profile, stack.functions[i]);

		if (is_own(function))
			return standard ? (long)function.base : -1;
		/* C's headers have inline wrappers, and those are not what this is for. */
		standard |= function.standard && strstr(function.name, "::");
	}
	return -1;
}

static int heavier_first(const void *left, const void *right)
{
	const struct rt_hot *a = left, *b = right;

	return RT_ORDER(b->self, a->self) ?: RT_ORDER(a->function, b->function);
}

void cli_print_standard_callers(const struct rt_profile *profile, size_t rows)
{
	uint32_t count = profile->stacks.functions.count;
	struct rt_hot *callers = cli_allocated(calloc(count, sizeof(*callers)));
	uint64_t sum = 0;
	bool any = false;

	for (uint32_t i = 0; i < count && !any; i++)
		any = rt_profile_function(profile, i).standard;
	for (uint32_t i = 0; any && i < rt_count(&profile->rows); i++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, i);
		long caller = find_caller(profile, stack);

		if (caller < 0)
			continue;
		callers[caller].function = caller;
		callers[caller].self += stack.weight;
		sum += stack.weight;
	}
	if (cli_share(profile, sum) >= LEAST_SHARE) {
		qsort(callers, count, sizeof(*callers), heavier_first);
		printf("\n%.1f%% is in the standard library or what it called, on behalf of:\n",
		       cli_share(profile, sum));
		for (size_t i = 0; i < MIN(MIN(rows, MAX_ROWS), count) && callers[i].self; i++)
			rt_put_line(
				stdout, "%6.1f%%  %s", cli_share(profile, callers[i].self),
				rt_short_name(
					rt_profile_function(profile, callers[i].function).name));
	}
	free(callers);
}
