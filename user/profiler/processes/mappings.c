// SPDX-License-Identifier: MIT
#include "user/profiler/processes/mappings.h"

#include "user/base/sorted.h"

/* The index of the first mapping that ends above @address. */
static size_t first_above(const rt_mappings *mappings, uint64_t address)
{
	return rt_bisect(i, rt_count(mappings), mappings->items[i].end > address);
}

struct rt_mapping *rt_mappings_find(const rt_mappings *mappings, uint64_t address)
{
	size_t index = first_above(mappings, address);

	return index < rt_count(mappings) && mappings->items[index].start <= address
		       ? &mappings->items[index]
		       : NULL;
}

static void release(struct rt_mapping *mapping)
{
	rt_module_release(mapping->module);
	rt_dict_free(&mapping->written);
}

/* To the trace, a part is a new mapping. */
static struct rt_mapping part_of(const struct rt_mapping *whole, uint64_t start, uint64_t end)
{
	return (struct rt_mapping){ .start = start,
				    .end = end,
				    .offset = whole->offset + (start - whole->start),
				    .module = rt_module_hold(whole->module),
				    .area = whole->area };
}

static bool is_known(const rt_mappings *mappings, const struct rt_mapping *fresh)
{
	const struct rt_mapping *old = rt_mappings_find(mappings, fresh->start);

	return old && old->module == fresh->module && old->area == fresh->area &&
	       old->end >= fresh->end && old->start - old->offset == fresh->start - fresh->offset;
}

bool rt_mappings_put(rt_mappings *mappings, const struct rt_mapping *fresh)
{
	uint64_t start = fresh->start, end = fresh->end;
	size_t count = rt_count(mappings), first = first_above(mappings, start);
	size_t past = first, added = 0;
	struct rt_mapping parts[3], *all;

	if (start >= end || is_known(mappings, fresh) ||
	    !rt_buffer_reserve(&mappings->bytes, 2 * sizeof(*fresh)))
		return false;
	all = mappings->items;
	while (past < count && all[past].start < end)
		past++;
	if (past > first && all[first].start < start)
		parts[added++] = part_of(&all[first], all[first].start, start);
	parts[added++] = part_of(fresh, start, end);
	if (past > first && all[past - 1].end > end)
		parts[added++] = part_of(&all[past - 1], end, all[past - 1].end);

	for (size_t i = first; i < past; i++)
		release(&all[i]);
	rt_remove(mappings, first, past - first);
	memcpy(rt_insert(mappings, first, added), parts, added * sizeof(*fresh));
	return past > first;
}

struct rt_mapping *rt_mappings_find_elf(const rt_mappings *mappings, uint64_t start, uint64_t end)
{
	for (size_t i = first_above(mappings, start);
	     i < rt_count(mappings) && mappings->items[i].start < end; i++)
		if (mappings->items[i].module->summary.code_end)
			return &mappings->items[i];
	return NULL;
}

bool rt_mappings_have(const rt_mappings *mappings, uint64_t start, uint64_t end,
		      const struct rt_module *module)
{
	for (size_t i = first_above(mappings, start);
	     i < rt_count(mappings) && mappings->items[i].start < end; i++)
		if (!module || mappings->items[i].module == module)
			return true;
	return false;
}

void rt_mappings_retain(rt_mappings *mappings, const rt_mappings *seen)
{
	size_t kept = 0;

	rt_each(each, mappings) {
		if (rt_mappings_have(seen, each->start, each->end, NULL))
			mappings->items[kept++] = *each;
		else
			release(each);
	}
	rt_truncate(mappings, kept);
}

void rt_mappings_forget(rt_mappings *mappings)
{
	rt_each(each, mappings) {
		each->id = 0;
		rt_dict_free(&each->written);
	}
}

void rt_mappings_free(rt_mappings *mappings)
{
	rt_each(each, mappings)
		release(each);
	rt_vector_free(mappings);
}
