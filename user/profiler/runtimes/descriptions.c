// SPDX-License-Identifier: MIT
#include "user/profiler/runtimes/descriptions.h"

#include <string.h>

#include "user/base/system.h"
#include "user/profiler/retain.h"

#define BUDGET (8 << 20)
#define FUNCTION_COST 64
#define KEPT_EPOCHS 3 /* a sample may wait for one, and then be of the one before */
#define KEY_SIZE sizeof(uint64_t[2])

static size_t size_of(const struct rt_descriptions *store)
{
	return store->contents.bytes.size + (size_t)store->heard.dict.count * FUNCTION_COST;
}

static bool move(struct rt_heard_function *function, const struct rt_dict *from, struct rt_dict *to)
{
	size_t size;
	const void *description = rt_dict_key(from, function->description, &size);
	int index = rt_dict_intern(to, description, size);

	function->description = index;
	return index >= 0;
}

/* What is still in use will be described again. */
static void forget_old(struct rt_descriptions *store, uint32_t epoch)
{
	struct rt_dict kept = { 0 };

	rt_map_retain(function, &store->heard,
		      epoch - function->epoch < KEPT_EPOCHS &&
			      move(function, &store->contents, &kept));
	rt_dict_free(&store->contents);
	store->contents = kept;
	if (size_of(store) > BUDGET / 4 * 3)
		rt_descriptions_free(store);
}

void rt_descriptions_take(struct rt_descriptions *store, uint32_t pid, const void *bytes,
			  size_t size)
{
	uint32_t epoch = rt_now() >> RT_EPOCH_SHIFT;
	struct rt_description description;
	struct rt_heard_function *function;
	uint64_t address;
	int index;

	if (size < RT_DESCRIPTION_HEAD || size > sizeof(description))
		return;
	memcpy(&description, bytes, size);
	if (rt_description_size(&description) != size || description.name_size > RT_MAX_TEXT ||
	    description.file_size > RT_MAX_TEXT)
		return;
	if (size_of(store) > BUDGET)
		forget_old(store, epoch);
	address = description.function;
	description.function = 0;
	index = rt_dict_intern(&store->contents, &description, size);
	function = index < 0 ? NULL
			     : rt_map_put(&store->heard, (uint64_t[]){ pid, address }, KEY_SIZE);
	if (function)
		*function = (struct rt_heard_function){ index, epoch };
}

const struct rt_description *rt_descriptions_find(const struct rt_descriptions *store, uint32_t pid,
						  uint64_t address)
{
	const struct rt_heard_function *function = rt_map_find(
		&store->heard, (uint64_t[]){ pid, address - address % RT_PLACES }, KEY_SIZE);

	return function ? rt_dict_key(&store->contents, function->description, NULL) : NULL;
}

void rt_descriptions_free(struct rt_descriptions *store)
{
	rt_dict_free(&store->heard.dict);
	rt_dict_free(&store->contents);
}
