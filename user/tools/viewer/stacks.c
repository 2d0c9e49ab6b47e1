// SPDX-License-Identifier: MIT
#include "user/tools/viewer/stacks.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "user/tools/viewer/rank.h"

/* One profile on its way in. */
struct intake {
	struct rt_page_stacks *kept;
	const struct rt_profile *profile;
	uint32_t *functions; /* the index in @kept + 1, once it has one */
	struct rt_buffer key, name;
	size_t stacks, frames, cells, name_bytes;
};

void rt_page_stacks_init(struct rt_page_stacks *kept)
{
	*kept = (struct rt_page_stacks){ .names.value_size = sizeof(uint32_t),
					 .stacks.value_size = sizeof(struct rt_page_stack) };
}

void rt_page_stacks_free(struct rt_page_stacks *kept)
{
	rt_dict_free(&kept->functions);
	rt_dict_free(&kept->names);
	rt_dict_free(&kept->stacks);
}

static uint32_t put_named(struct intake *in, struct rt_function function)
{
	struct rt_dict *functions = &in->kept->functions;
	int index, count = (int)functions->count;

	rt_buffer_clear(&in->name);
	rt_put_string(&in->name, function.name);
	rt_put_string(&in->name, function.module);
	rt_put_varuint(&in->name, function.kernel);
	index = in->name.failed ? -ENOMEM : rt_dict_intern(functions, in->name.data, in->name.size);
	in->name_bytes += index == count ? in->name.size : 0;
	in->key.failed |= index < 0;
	rt_put_uint(&in->key, index, sizeof(uint32_t));
	return index;
}

static void put_label(struct intake *in, const char *label)
{
	put_named(in, (struct rt_function){ .name = label, .module = "" });
}

/* Two builds' modules often differ in name. */
static uint32_t put_matched(struct intake *in, struct rt_function function)
{
	int index = rt_dict_intern(&in->kept->names, function.name, strlen(function.name));
	uint32_t *known;

	if (index < 0) {
		in->key.failed = true;
		return 0;
	}
	known = rt_dict_value(&in->kept->names, index);
	if (*known)
		rt_put_uint(&in->key, *known - 1, sizeof(uint32_t));
	else
		*known = put_named(in, function) + 1;
	return *known - 1;
}

static void put_function(struct intake *in, uint32_t index)
{
	if (in->functions[index]) {
		rt_put_uint(&in->key, in->functions[index] - 1, sizeof(uint32_t));
	} else if (in->name_bytes < RT_PAGE_MAX_NAME_BYTES) {
		struct rt_function function = rt_profile_function(in->profile, index);

		in->functions[index] =
			(in->kept->by_name ? put_matched : put_named)(in, function) + 1;
	} else {
		in->kept->unnamed = true;
		put_label(in, "[other functions]");
	}
}

static bool fits(struct intake *in, struct rt_profile_stack stack, size_t cells)
{
	in->frames += stack.depth;
	in->cells += cells;
	return ++in->stacks <= RT_PAGE_MAX_STACKS && in->frames <= RT_PAGE_MAX_FRAMES &&
	       in->cells <= RT_PAGE_MAX_STACK_CELLS;
}

static int keep(struct intake *in, struct rt_profile_stack stack, size_t cells)
{
	uint32_t leaf = rt_profile_leaf(in->profile, stack), below = 0;
	struct rt_dict *stacks = &in->kept->stacks;
	int index;

	rt_buffer_clear(&in->key);
	if (fits(in, stack, cells)) {
		put_label(in, stack.process);
		for (size_t i = stack.depth; i--;)
			put_function(in, stack.functions[i]);
		while (stack.functions[below] != leaf)
			below++;
	} else {
		put_label(in, "[any process]");
		put_label(in, "[rare stacks]");
		put_function(in, leaf);
		in->kept->shortened += stack.weight;
	}
	index = in->key.failed ? -ENOMEM : rt_dict_intern(stacks, in->key.data, in->key.size);
	if (index >= 0)
		((struct rt_page_stack *)rt_dict_value(stacks, index))->below = below;
	return index;
}

static int heavier_first(uint32_t a, uint32_t b, const void *profile)
{
	return RT_ORDER(rt_profile_stack(profile, b).weight, rt_profile_stack(profile, a).weight);
}

static int keep_all(struct intake *in, const uint32_t *order, uint32_t *stacks)
{
	for (uint32_t i = 0; i < in->profile->stacks.count; i++) {
		struct rt_profile_stack stack = rt_profile_stack(in->profile, order[i]);
		int index = keep(in, stack, stacks ? stacks[order[i]] : 0);
		struct rt_page_stack *kept;

		if (index < 0)
			return index;
		kept = rt_dict_value(&in->kept->stacks, index);
		if (stacks) {
			stacks[order[i]] = index;
			kept->weight += stack.weight;
			kept->variance += stack.variance;
		} else {
			kept->old += stack.weight;
		}
	}
	return 0;
}

int rt_page_stacks_add(struct rt_page_stacks *kept, const struct rt_profile *profile,
		       uint32_t *stacks)
{
	uint32_t *order = rt_rank(profile->stacks.count, heavier_first, profile);
	struct intake in = { .kept = kept,
			     .profile = profile,
			     .functions = calloc(profile->functions.count + 1, sizeof(uint32_t)) };
	int err = order && in.functions ? keep_all(&in, order, stacks) : -ENOMEM;

	free(order);
	free(in.functions);
	rt_buffer_free(&in.key);
	rt_buffer_free(&in.name);
	return err;
}
