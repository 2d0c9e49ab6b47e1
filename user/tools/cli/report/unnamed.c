// SPDX-License-Identifier: MIT
/* Says which modules' frames lack names or lines, how much that matters, and what helps. */
#include <stdlib.h>

#include "user/tools/cli/report/report.h"
#include "user/trace/model/conventions.h"

#define LEAST_SHARE 1.0 /* in percent */
#define MAX_MODULES 5

struct lack {
	const char *module;
	size_t functions;
	struct rt_hot sum;
};

static bool lacks_symbol(struct rt_function function)
{
	return function.unnamed && function.kind == RT_FRAME_NATIVE && *function.module &&
	       strcmp(function.module, "[vdso]") != 0;
}

/* What .NET leaves unnamed are its stubs, for which a perf map is no advice. */
static bool lacks_jit_name(struct rt_function function)
{
	return function.unnamed && function.kind == RT_FRAME_GENERATED &&
	       !strstr(function.module, "memfd:doublemapper");
}

static bool is_unresolved(struct rt_function function)
{
	return function.unresolved;
}

static bool lacks_line(struct rt_function function)
{
	return !function.has_lines && !function.unnamed && !function.unresolved &&
	       function.kind == RT_FRAME_NATIVE && *function.module &&
	       strcmp(function.module, "[vdso]") != 0 && !strstr(function.name, "@plt");
}

static int heavier_first(const void *left, const void *right)
{
	const struct lack *a = left, *b = right;

	return RT_ORDER(b->sum.self, a->sum.self) ?: RT_ORDER(b->sum.total, a->sum.total) ?: strcmp(a->module, b->module);
}

/* The weights of the functions that @lacks picks, by module. The list ends with a zeroed one. */
static struct lack *sum_by_module(const struct rt_profile *profile,
				  bool (*lacks)(struct rt_function))
{
	uint32_t count = profile->stacks.functions.count;
	uint32_t *group_of = cli_allocated(calloc(count, sizeof(*group_of))); /* 0 for the others */
	rt_map(struct lack) modules = { 0 };
	struct rt_hot *sums;
	struct lack *sorted;

	for (uint32_t i = 0; i < count; i++) {
		struct rt_function function = rt_profile_function(profile, i);
		struct lack *lack;
		int index;

		if (!lacks(function))
			continue;
		index = rt_dict_intern(rt_map_dict(&modules), function.module,
				       strlen(function.module));
		lack = cli_allocated(rt_map_at(&modules, index));
		lack->module = function.module;
		lack->functions++;
		group_of[i] = index + 1;
	}
	sums = cli_allocated(calloc(modules.dict.count + 1, sizeof(*sums)));
	if (modules.dict.count)
		rt_profile_sum(profile, group_of, sums);
	for (uint32_t i = 0; i < modules.dict.count; i++)
		rt_map_at(&modules, i)->sum = sums[i + 1];
	sorted = cli_allocated(rt_map_sorted(&modules, heavier_first));
	rt_dict_free(&modules.dict);
	free(sums);
	free(group_of);
	return sorted;
}

/* Nearly every stack begins in libc or in _start, often with no symbol, and nobody misses those. */
static bool matters(const struct rt_profile *profile, const struct lack *lack, bool as_caller)
{
	as_caller &= lack->functions > 1 && !rt_module_is_runtime(lack->module);
	return cli_share(profile, as_caller ? lack->sum.total : lack->sum.self) >= LEAST_SHARE;
}

/* Returns whether it began a line, which the caller ends with the remedy. */
static bool print_lack(const struct rt_profile *profile, bool (*lacks)(struct rt_function),
		       const char *what)
{
	struct lack *all = sum_by_module(profile, lacks);
	size_t found = 0;

	for (const struct lack *lack = all; lack->module; lack++) {
		if (!matters(profile, lack, lacks != lacks_line) || ++found > MAX_MODULES)
			continue;
		printf(found == 1 ? "%s are missing in " : ", ", what);
		rt_put_text(stdout, lack->module);
		printf(" (self %.1f%%, total %.1f%%)", cli_share(profile, lack->sum.self),
		       cli_share(profile, lack->sum.total));
	}
	if (found > MAX_MODULES)
		printf(" and %s more", cli_count(found - MAX_MODULES));
	free(all);
	return found;
}

void cli_print_unnamed(const struct rt_profile *profile, const char *path, bool lines)
{
	if (print_lack(profile, lacks_symbol, "Symbols"))
		rt_put_line(
			stdout,
			". With their debug files, 'ringtrace symbolize %s -o OUT --debug-dir DIR' adds them.",
			path);
	if (print_lack(profile, lacks_jit_name, "Names of generated code"))
		puts(". Have its runtime write a perf map, as 'node --perf-basic-prof' does.");
	if (print_lack(profile, is_unresolved, "Inlined calls and lines"))
		rt_put_line(stdout, ". The recorder left them to 'ringtrace symbolize %s -o OUT'.",
			    path);
	if (lines && print_lack(profile, lacks_line, "Lines"))
		rt_put_line(
			stdout,
			". Build with -g or, with their debug files, run 'ringtrace symbolize %s -o OUT --debug-dir DIR'.",
			path);
}
