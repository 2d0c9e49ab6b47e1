// SPDX-License-Identifier: MIT
#include "user/analysis/profile.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_SEEN_BYTES (16 << 20)

/*
 * A function's key is its kernel flag, name and module. A stack's key is its process and its
 * functions, as their indices; its value is its weight.
 */
void rt_profile_init(struct rt_profile *profile, enum rt_profile_kind kind)
{
	*profile = (struct rt_profile){ .kind = kind, .stacks.value_size = sizeof(uint64_t) };
}

void rt_profile_free(struct rt_profile *profile)
{
	nt_table_free(&profile->functions);
	nt_table_free(&profile->stacks);
	nt_buffer_free(&profile->key);
	nt_buffer_free(&profile->scratch);
}

static int intern(struct nt_table *table, const struct nt_buffer *key)
{
	if (table->bytes.size + table->entries.size > RT_PROFILE_MAX_BYTES)
		return -E2BIG;
	return key->failed ? -ENOMEM : nt_table_intern(table, key->data, key->size);
}

static int put_function(struct rt_profile *profile, struct rt_function function)
{
	struct nt_buffer *key = &profile->scratch;
	int index;

	nt_buffer_clear(key);
	nt_put_uint(key, function.kernel, 1);
	nt_put(key, function.name, strlen(function.name) + 1);
	nt_put(key, function.module, strlen(function.module) + 1);
	index = intern(&profile->functions, key);
	nt_put_uint(&profile->key, index, sizeof(uint32_t));
	return index < 0 ? index : 0;
}

static int name_stack(struct rt_profile *profile, const struct rt_names *names,
		      const struct nt_read_event *event)
{
	uint64_t pid = event->thread->pid;
	const char *process = rt_names_process(names, pid);
	struct rt_frame frame;
	int err;

	if (!process)
		snprintf(frame.spare, sizeof(frame.spare), "pid %" PRIu64, pid);
	nt_buffer_clear(&profile->key);
	err = put_function(profile, (struct rt_function){ process ?: frame.spare, "", false });
	if (!err && !event->stack->depth)
		err = put_function(profile, (struct rt_function){ "[no stack]", "", false });
	for (size_t i = 0; !err && i < event->stack->depth; i++) {
		rt_names_frame(names, pid, event->stack->frames[i], &frame);
		err = put_function(profile, (struct rt_function){ frame.function, frame.module,
								  frame.kernel });
	}
	return err ?: intern(&profile->stacks, &profile->key);
}

/* Naming is the dear part, so @seen remembers what raw stacks came to, as an index + 1. */
static int find_stack(struct rt_profile *profile, struct nt_table *seen,
		      const struct rt_names *names, const struct nt_read_event *event)
{
	struct nt_buffer *key = &profile->key;
	int index, *stack;

	if (seen->bytes.size > MAX_SEEN_BYTES)
		nt_table_free(seen);
	nt_buffer_clear(key);
	nt_put_uint(key, event->thread->pid, 8);
	nt_put_uint(key, rt_names_version(names, event->thread->pid), 8);
	nt_put(key, event->stack->frames, event->stack->depth * sizeof(uint64_t));
	index = intern(seen, key);
	if (index < 0)
		return index;
	stack = nt_table_value(seen, index);
	if (!*stack)
		*stack = name_stack(profile, names, event) + 1;
	return *stack - 1;
}

int rt_profile_add_samples(struct rt_profile *profile, struct rt_trace *trace)
{
	struct nt_table seen = { .value_size = sizeof(int) };
	const struct nt_read_event *event;
	int index = 0;

	while ((event = rt_trace_next(trace))) {
		uint64_t weight = profile->kind == RT_PROFILE_CPU ? trace->sample : trace->blocked;

		if (!weight)
			continue;
		index = find_stack(profile, &seen, &trace->names, event);
		if (index < 0)
			break;
		*(uint64_t *)nt_table_value(&profile->stacks, index) += weight;
		profile->weight += weight;
	}
	nt_table_free(&seen);
	return index < 0 ? index : 0;
}

struct rt_function rt_profile_function(const struct rt_profile *profile, uint32_t index)
{
	const char *key = nt_table_key(&profile->functions, index, NULL);

	return (struct rt_function){ key + 1, key + 1 + strlen(key + 1) + 1, *key };
}

struct rt_stack rt_profile_stack(const struct rt_profile *profile, uint32_t index)
{
	size_t size;
	const uint32_t *key = nt_table_key(&profile->stacks, index, &size);

	return (struct rt_stack){ rt_profile_function(profile, *key).name, key + 1,
				  size / sizeof(*key) - 1,
				  *(uint64_t *)nt_table_value(&profile->stacks, index) };
}

static int hotter_first(const void *left, const void *right)
{
	const struct rt_hot *a = left, *b = right;

	if (a->self != b->self)
		return a->self > b->self ? -1 : 1;
	if (a->total != b->total)
		return a->total > b->total ? -1 : 1;
	return a->function < b->function ? -1 : a->function > b->function;
}

/* Every thread blocks in the scheduler, so there the program's last function counts as the leaf. */
static uint32_t leaf_of(const struct rt_profile *profile, struct rt_stack stack)
{
	for (size_t i = 0; profile->kind == RT_PROFILE_OFF_CPU && i < stack.depth; i++)
		if (!rt_profile_function(profile, stack.functions[i]).kernel)
			return stack.functions[i];
	return stack.functions[0];
}

struct rt_hot *rt_profile_hottest(const struct rt_profile *profile, size_t *count)
{
	struct rt_hot *hot = calloc(profile->functions.count + 1, sizeof(*hot));

	if (!hot)
		return NULL;
	/* For now @function holds the last stack that the function was counted in, + 1. */
	for (uint32_t index = 0; index < profile->stacks.count; index++) {
		struct rt_stack stack = rt_profile_stack(profile, index);

		hot[leaf_of(profile, stack)].self += stack.weight;
		for (size_t i = 0; i < stack.depth; i++) {
			struct rt_hot *function = &hot[stack.functions[i]];

			if (function->function != index + 1)
				function->total += stack.weight;
			function->function = index + 1;
		}
	}
	*count = 0;
	for (uint32_t index = 0; index < profile->functions.count; index++)
		if (hot[index].total)
			hot[(*count)++] =
				(struct rt_hot){ index, hot[index].self, hot[index].total };
	qsort(hot, *count, sizeof(*hot), hotter_first);
	return hot;
}
