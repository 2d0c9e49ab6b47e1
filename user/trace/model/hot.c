// SPDX-License-Identifier: MIT
#include "user/trace/model/hot.h"

/* The heaviest member of a group so far. */
struct leader {
	uint64_t weight;
	uint32_t function; /* + 1 */
};

static bool counts_as_caller(struct rt_function function)
{
	return function.inlined && function.standard;
}

size_t rt_profile_leaf(const struct rt_profile *profile, struct rt_profile_stack stack)
{
	for (size_t i = 0; i < stack.depth; i++) {
		struct rt_function function = rt_profile_function(profile, stack.functions[i]);

		if (!counts_as_caller(function) &&
		    (profile->kind != RT_PROFILE_OFF_CPU || function.kind != RT_FRAME_KERNEL))
			return i;
	}
	return 0;
}

/* Meanwhile @function holds the last row that it was counted in, + 1. */
void rt_profile_sum(const struct rt_profile *profile, const uint32_t *group_of, struct rt_hot *hot)
{
	for (uint32_t index = 0; index < rt_count(&profile->rows); index++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, index);
		struct rt_hot *sum =
			&hot[group_of[stack.functions[rt_profile_leaf(profile, stack)]]];

		sum->self += stack.weight;
		sum->variance += stack.variance;
		for (size_t i = 0; i < stack.depth; i++) {
			sum = &hot[group_of[stack.functions[i]]];
			if (sum->function != index + 1)
				sum->total += stack.weight;
			sum->function = index + 1;
		}
	}
}

/* The index in @groups of @function's line or file, which @scope may divide; or -ENOMEM. */
static int find_group(struct rt_dict *groups, struct rt_function function, enum rt_grouping by,
		      uint32_t scope)
{
	uint32_t head[] = { by == RT_BY_LINE ? function.line : !function.line, scope };
	const char *text = function.line ? function.file : function.module;
	struct rt_buffer key = { 0 };
	int index;

	rt_put(&key, head, sizeof(head));
	rt_put(&key, text, strlen(text));
	index = key.failed ? -ENOMEM : rt_dict_intern(groups, key.data, key.size);
	rt_buffer_free(&key);
	return index;
}

static void contend(struct leader *leader, uint32_t function, uint64_t weight)
{
	if (!leader->function || weight > leader->weight)
		*leader = (struct leader){ weight, function + 1 };
}

static bool group_by_place(const struct rt_profile *profile, enum rt_grouping by,
			   uint32_t *group_of)
{
	uint32_t count = profile->stacks.functions.count;
	uint64_t *self = calloc(count + 1, sizeof(*self));
	rt_map(struct leader) groups = { 0 };
	int index = self ? 0 : -ENOMEM;

	for (uint32_t i = 0; self && i < rt_count(&profile->rows); i++) {
		struct rt_profile_stack stack = rt_profile_stack(profile, i);

		self[stack.functions[rt_profile_leaf(profile, stack)]] += stack.weight;
	}
	for (uint32_t i = 0; index >= 0 && i < count; i++) {
		struct rt_function function = rt_profile_function(profile, i);

		group_of[i] = index =
			find_group(rt_map_dict(&groups), function, by,
				   by == RT_BY_LINE && !function.line ? function.base : 0);
		if (index >= 0)
			contend(rt_map_at(&groups, index), i, self[i]);
	}
	for (uint32_t i = 0; index >= 0 && i < count; i++)
		group_of[i] = rt_map_at(&groups, group_of[i])->function - 1;
	rt_dict_free(&groups.dict);
	free(self);
	return index >= 0;
}

uint32_t *rt_profile_groups(const struct rt_profile *profile, enum rt_grouping by)
{
	uint32_t count = profile->stacks.functions.count;
	uint32_t *group_of = calloc(count + 1, sizeof(*group_of));

	for (uint32_t i = 0; group_of && by == RT_BY_FUNCTION && i < count; i++)
		group_of[i] = rt_profile_function(profile, i).base;
	if (!group_of || by == RT_BY_FUNCTION || group_by_place(profile, by, group_of))
		return group_of;
	free(group_of);
	return NULL;
}

static int hotter_first(const void *left, const void *right)
{
	const struct rt_hot *a = left, *b = right;

	return RT_ORDER(b->self, a->self) ?: RT_ORDER(b->total, a->total) ?: RT_ORDER(a->function, b->function);
}

struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, enum rt_grouping by,
				  size_t *count)
{
	uint32_t *group_of = rt_profile_groups(profile, by);
	struct rt_hot *hot =
		group_of ? calloc(profile->stacks.functions.count + 1, sizeof(*hot)) : NULL;

	if (hot)
		rt_profile_sum(profile, group_of, hot);
	free(group_of);
	if (!hot)
		return NULL;
	*count = 0;
	for (uint32_t index = 0; index < profile->stacks.functions.count; index++) {
		hot[index].function = index;
		if (hot[index].total)
			hot[(*count)++] = hot[index];
	}
	qsort(hot, *count, sizeof(*hot), hotter_first);
	return hot;
}

uint32_t *rt_profile_hottest_lines(const struct rt_profile *profile)
{
	uint32_t count = profile->stacks.functions.count;
	uint32_t *lines = calloc(count + 1, sizeof(*lines));
	uint64_t *most = calloc(count + 1, sizeof(*most));
	rt_map(uint64_t) sums = { 0 };
	bool whole = lines && most;

	for (uint32_t i = 0; whole && i < rt_count(&profile->line_weights); i++) {
		uint32_t leaf = i;
		struct rt_function function;
		uint64_t *sum;

		while (counts_as_caller(function = rt_profile_function(profile, leaf)))
			leaf = profile->stacks.table.notes.items[leaf].outer - 1;
		if (!function.line || !profile->line_weights.items[i])
			continue;
		sum = rt_map_at(
			&sums, find_group(rt_map_dict(&sums), function, RT_BY_LINE, function.base));
		whole = sum;
		if (sum && (*sum += profile->line_weights.items[i]) > most[function.base]) {
			most[function.base] = *sum;
			lines[function.base] = leaf + 1;
		}
	}
	rt_dict_free(&sums.dict);
	free(most);
	free(whole ? NULL : lines);
	return whole ? lines : NULL;
}
