// SPDX-License-Identifier: MIT
#include "user/tools/viewer/stacks.h"

#include <sys/param.h>

#include "user/tools/viewer/rank.h"

/* One profile on its way in. */
struct intake {
	struct rt_page_stacks *kept;
	const struct rt_profile *profile;
	bool by_name;	     /* as two builds' modules often differ in name */
	uint32_t *functions; /* the index in @kept + 1, once it has one */
	uint32_t *lines;     /* of rt_profile_hottest_lines() */
	size_t stacks, frames, cells, name_bytes;
};

void rt_page_stacks_free(struct rt_page_stacks *kept)
{
	rt_vector_free(&kept->stacks);
	rt_vector_free(&kept->frames);
	rt_dict_free(&kept->functions.dict);
}

/* Its index. An error stays in @frames. */
static uint32_t add_function(struct intake *in, struct rt_page_function function, const void *key,
			     size_t size)
{
	int index = rt_dict_intern(rt_map_dict(&in->kept->functions), key, size);
	struct rt_page_function *kept = rt_map_at(&in->kept->functions, index);

	in->kept->frames.bytes.failed |= !kept;
	if (kept && !kept->name) {
		*kept = function;
		in->name_bytes +=
			strlen(function.name) + strlen(function.module) + strlen(function.file);
	} else if (kept) {
		kept->called |= function.called;
	}
	return index;
}

/* The NUL keeps it apart from a function of that name. */
static uint32_t add_label(struct intake *in, const char *label)
{
	return add_function(in, (struct rt_page_function){ label, "", "", .called = true }, label,
			    strlen(label) + 1);
}

static uint32_t add_number(struct intake *in, uint32_t number)
{
	struct rt_function function = rt_profile_function(in->profile, number);
	uint32_t line = in->lines[function.base];
	struct rt_function hottest = rt_profile_function(in->profile, line ? line - 1 : number);
	struct rt_page_function kept = { function.name,
					 function.module,
					 hottest.file,
					 hottest.line,
					 function.kind == RT_FRAME_KERNEL,
					 !function.inlined };
	uint32_t key[] = { 0, function.base }; /* no name starts with a NUL */

	return in->by_name ? add_function(in, kept, kept.name, strlen(kept.name))
			   : add_function(in, kept, key, sizeof(key));
}

static uint32_t index_of(struct intake *in, uint32_t number)
{
	uint32_t *known = &in->functions[number];

	if (!*known && in->name_bytes < RT_PAGE_MAX_NAME_BYTES)
		*known = add_number(in, number) + 1;
	in->kept->unnamed |= !*known;
	return *known ? *known - 1 : add_label(in, "[other functions]");
}

static bool fits(struct intake *in, struct rt_profile_stack stack, size_t cells)
{
	in->frames += stack.depth;
	in->cells += cells;
	return ++in->stacks <= RT_PAGE_MAX_STACKS && in->frames <= RT_PAGE_MAX_FRAMES &&
	       in->cells <= RT_PAGE_MAX_STACK_CELLS;
}

/* @cells is NULL for the baseline. */
static void keep(struct intake *in, uint32_t row, const uint32_t *cells)
{
	struct rt_profile_stack stack = rt_profile_stack(in->profile, row);
	struct rt_page_stack kept = { .row = UINT32_MAX, .old = stack.weight };

	if (cells)
		kept = (struct rt_page_stack){ .row = row,
					       .weight = stack.weight,
					       .variance = stack.variance };
	kept.first = rt_count(&in->kept->frames);
	kept.leaf = index_of(in, stack.functions[rt_profile_leaf(in->profile, stack)]);
	if (fits(in, stack, cells ? cells[row] : 0)) {
		rt_push(&in->kept->frames, add_label(in, stack.process));
		for (size_t i = stack.depth; i--;)
			rt_push(&in->kept->frames, index_of(in, stack.functions[i]));
	} else {
		rt_push(&in->kept->frames, add_label(in, "[any process]"));
		rt_push(&in->kept->frames, add_label(in, "[rare stacks]"));
		rt_push(&in->kept->frames, kept.leaf);
		in->kept->shortened += stack.weight;
	}
	kept.depth = rt_count(&in->kept->frames) - kept.first;
	rt_push(&in->kept->stacks, kept);
}

static bool keep_all(struct rt_page_stacks *kept, const struct rt_profile *profile, bool by_name,
		     const uint32_t *cells)
{
	struct intake in = { kept, profile, by_name,
			     .functions =
				     calloc(profile->stacks.functions.count + 1, sizeof(uint32_t)),
			     .lines = rt_profile_hottest_lines(profile) };
	rt_ranking order = { 0 };
	bool whole = in.functions && in.lines;

	for (uint32_t i = 0; whole && i < rt_count(&profile->rows); i++)
		whole = rt_push(&order, { profile->rows.items[i].weight, i });
	rt_sort(&order, rt_greater_first);
	for (size_t i = 0; whole && i < rt_count(&order); i++)
		keep(&in, order.items[i].index, cells);
	rt_vector_free(&order);
	free(in.functions);
	free(in.lines);
	return whole && !kept->frames.bytes.failed && !kept->stacks.bytes.failed;
}

static int by_frames(const void *left, const void *right, void *context)
{
	const struct rt_page_stack *a = left, *b = right;
	const uint32_t *frames = context;

	return memcmp(frames + a->first, frames + b->first,
		      MIN(a->depth, b->depth) * sizeof(*frames))
		       ?: RT_ORDER(a->depth, b->depth);
}

int rt_page_stacks_make(struct rt_page_stacks *kept, const struct rt_profile *profile,
			const struct rt_profile *baseline, uint32_t *places)
{
	size_t count = 0;

	if (!keep_all(kept, profile, baseline, places) ||
	    (baseline && !keep_all(kept, baseline, true, NULL)))
		return -ENOMEM;
	if (kept->stacks.items)
		qsort_r(kept->stacks.items, rt_count(&kept->stacks), sizeof(*kept->stacks.items),
			by_frames, kept->frames.items);
	rt_each(stack, &kept->stacks) {
		struct rt_page_stack *last = count ? &kept->stacks.items[count - 1] : NULL;

		if (last && !by_frames(last, stack, kept->frames.items)) {
			last->weight += stack->weight;
			last->variance += stack->variance;
			last->old += stack->old;
		} else {
			kept->stacks.items[count++] = *stack;
		}
		if (stack->row != UINT32_MAX)
			places[stack->row] = count - 1;
	}
	rt_truncate(&kept->stacks, count);
	return 0;
}
