// SPDX-License-Identifier: MIT
/*
 * The call tree, and the tree of a function's callers. No tree is built: the stacks under a line
 * are sorted by their next frame, and each run of them is a line one deeper.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/tools/cli/report/report.h"

#define MAX_INDENT 48
#define ENDED UINT32_MAX

/* A stack, of which the frames from @at on are still to be printed. */
struct path {
	uint32_t stack;
	uint32_t function; /* its last line's */
	uint64_t key;	   /* of that line: its base function, then its line in the source */
	long at;	   /* its depth stands for its process */
};

struct branch {
	struct path *paths;
	size_t count; /* with no @paths, of the branches that were too small */
	size_t depth;
	uint64_t weight;
	double variance;
};

struct tree {
	const struct rt_profile *profile;
	int step; /* -1 towards the leaves, 1 towards the roots */
	uint64_t least;
	uint64_t *keys;			  /* by function */
	rt_vector(struct branch) waiting; /* the next one last */
};

static void take_step(const struct tree *tree, struct path *path)
{
	struct rt_profile_stack stack = rt_profile_stack(tree->profile, path->stack);

	path->function =
		path->at < 0 || path->at > (long)stack.depth ? ENDED : stack.functions[path->at];
	path->key = path->function == ENDED ? UINT64_MAX : tree->keys[path->function];
	path->at += tree->step;
}

static int by_key(const void *a, const void *b)
{
	return RT_ORDER(((const struct path *)a)->key, ((const struct path *)b)->key);
}

static int lighter_first(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return RT_ORDER(!!a->paths, !!b->paths) ?: RT_ORDER(a->weight, b->weight) ?: RT_ORDER(b->paths, a->paths);
}

static void add_branch(struct tree *tree, struct branch branch)
{
	*(struct branch *)cli_allocated(rt_extend(&tree->waiting, 1)) = branch;
}

/* Makes @parent's branches the next to be printed. Returns the weight that ends at @parent. */
static uint64_t split(struct tree *tree, struct branch parent)
{
	struct path *path = parent.paths, *end = path + parent.count;
	struct branch small = { .depth = parent.depth + 1 };
	size_t first = rt_count(&tree->waiting);

	for (size_t i = 0; i < parent.count; i++)
		take_step(tree, &path[i]);
	qsort(path, parent.count, sizeof(*path), by_key);
	while (path < end && path->function != ENDED) {
		struct branch child = { path, .depth = small.depth };

		for (; path < end && path->key == child.paths->key; path++, child.count++) {
			struct rt_profile_stack stack =
				rt_profile_stack(tree->profile, path->stack);

			child.weight += stack.weight;
			child.variance += stack.variance;
		}
		parent.weight -= child.weight;
		if (child.weight >= tree->least) {
			add_branch(tree, child);
		} else {
			small.count++;
			small.weight += child.weight;
			small.variance += child.variance;
		}
	}
	if (small.count)
		add_branch(tree, small);
	if (rt_count(&tree->waiting) > first)
		qsort(tree->waiting.items + first, rt_count(&tree->waiting) - first, sizeof(small),
		      lighter_first);
	return parent.weight;
}

/* It counts as inlined if it is so in all of @branch. */
static struct rt_function function_of(const struct rt_profile *profile, struct branch branch)
{
	struct rt_function function = rt_profile_function(profile, branch.paths->function);

	for (size_t i = 1; function.inlined && i < branch.count; i++)
		function.inlined = rt_profile_function(profile, branch.paths[i].function).inlined;
	return function;
}

static void print_function(struct rt_function function)
{
	rt_put_text(stdout, rt_short_name(function.name));
	if (function.line) {
		putchar(' ');
		rt_put_text(stdout, basename(function.file));
		printf(":%u", function.line);
	}
	rt_put_line(stdout, *function.module ? " (%s)%s" : "%s%s", function.module,
		    function.inlined ? CLI_INLINED : "");
}

static void print_branch(struct tree *tree, struct branch branch)
{
	const struct rt_profile *profile = tree->profile;
	struct rt_function function =
		branch.paths ? function_of(profile, branch) : (struct rt_function){ 0 };
	uint64_t self = branch.paths ? split(tree, branch) : 0;

	printf("%6.1f%% ", cli_share(profile, branch.weight));
	if (tree->step < 0 && branch.paths)
		printf("%6.1f%% ", cli_share(profile, self));
	else if (tree->step < 0)
		printf("%8s", "");
	printf("%*s%*s", cli_weight_width(profile),
	       cli_estimate(profile, branch.weight, branch.variance),
	       2 * (int)MIN(branch.depth, MAX_INDENT), "");
	if (branch.depth > MAX_INDENT)
		printf("[%zu] ", branch.depth - 1);
	if (branch.paths)
		print_function(function);
	else
		printf("... %s more\n", cli_count(branch.count));
}

/* The outermost of the innermost run of frames that are @wanted, or -1. */
static long find_frame(struct rt_profile_stack stack, const bool *wanted)
{
	size_t at = 0;

	while (at < stack.depth && !wanted[stack.functions[at]])
		at++;
	while (at + 1 < stack.depth && wanted[stack.functions[at + 1]])
		at++;
	return at < stack.depth ? (long)at : -1;
}

static uint64_t *make_keys(const struct rt_profile *profile)
{
	uint32_t count = profile->stacks.functions.count;
	uint32_t *lines = cli_allocated(
		rt_profile_groups(profile, profile->stacks.by_line ? RT_BY_LINE : RT_BY_FUNCTION));
	uint64_t *keys = cli_allocated(calloc(count, sizeof(*keys)));

	for (uint32_t i = 0; i < count; i++)
		keys[i] = (uint64_t)rt_profile_function(profile, i).base << 32 | lines[i];
	free(lines);
	return keys;
}

void cli_print_tree(const struct rt_profile *profile, const bool *callees, double least)
{
	struct tree tree = { profile, .step = callees ? 1 : -1, .keys = make_keys(profile) };
	struct branch root = { .paths = cli_allocated(
				       calloc(rt_count(&profile->rows), sizeof(struct path))) };

	for (uint32_t i = 0; i < rt_count(&profile->rows); i++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, i);
		long at = callees ? find_frame(stack, callees) : (long)stack.depth;

		if (at >= 0) {
			root.paths[root.count++] = (struct path){ i, .at = at };
			root.weight += stack.weight;
		}
	}
	tree.least = (uint64_t)((long double)root.weight * least / 100 + 0.999L);
	printf("%7s %s%*s  Function, and under it what %s\n", "Total", callees ? "" : "   Self ",
	       cli_weight_width(profile), rt_profile_figure_type(profile)->heading,
	       callees ? "called it" : "it called");
	split(&tree, root);
	while (rt_count(&tree.waiting)) {
		struct branch next = *rt_last(&tree.waiting);

		rt_truncate(&tree.waiting, rt_count(&tree.waiting) - 1);
		print_branch(&tree, next);
	}
	rt_vector_free(&tree.waiting);
	free(tree.keys);
	free(root.paths);
}
