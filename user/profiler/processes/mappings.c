// SPDX-License-Identifier: MIT
#include "user/profiler/processes/mappings.h"

#include <string.h>

/* The index of the first mapping that ends above @address. */
static size_t first_above(const struct rt_mappings *mappings, uint64_t address)
{
	size_t low = 0, high = rt_mappings_count(mappings);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (rt_mappings_at(mappings, middle)->end > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

struct rt_mapping *rt_mappings_find(const struct rt_mappings *mappings, uint64_t address)
{
	size_t index = first_above(mappings, address);

	if (index == rt_mappings_count(mappings) ||
	    rt_mappings_at(mappings, index)->start > address)
		return NULL;
	return rt_mappings_at(mappings, index);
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
				    .module = rt_module_hold(whole->module) };
}

static bool is_known(const struct rt_mappings *mappings, const struct rt_mapping *fresh)
{
	const struct rt_mapping *old = rt_mappings_find(mappings, fresh->start);

	return old && old->module == fresh->module && old->end >= fresh->end &&
	       old->start - old->offset == fresh->start - fresh->offset;
}

bool rt_mappings_add(struct rt_mappings *mappings, uint64_t start, uint64_t end, uint64_t offset,
		     struct rt_module *module)
{
	struct rt_mapping fresh = {
		.start = start, .end = end, .offset = offset, .module = module
	};
	size_t count = rt_mappings_count(mappings), first = first_above(mappings, start);
	size_t past = first, added = 0;
	struct rt_mapping parts[3], *all;

	if (start >= end || is_known(mappings, &fresh) ||
	    !rt_buffer_extend(&mappings->sorted, 2 * sizeof(fresh)))
		return false;
	all = rt_mappings_at(mappings, 0);
	while (past < count && all[past].start < end)
		past++;
	if (past > first && all[first].start < start)
		parts[added++] = part_of(&all[first], all[first].start, start);
	parts[added++] = part_of(&fresh, start, end);
	if (past > first && all[past - 1].end > end)
		parts[added++] = part_of(&all[past - 1], end, all[past - 1].end);

	for (size_t i = first; i < past; i++)
		release(&all[i]);
	memmove(all + first + added, all + past, (count - past) * sizeof(fresh));
	memcpy(all + first, parts, added * sizeof(fresh));
	mappings->sorted.size = (first + added + count - past) * sizeof(fresh);
	return past > first;
}

void rt_mappings_add_all(struct rt_mappings *mappings, const struct rt_mappings *from)
{
	for (size_t i = 0; i < rt_mappings_count(from); i++) {
		const struct rt_mapping *each = rt_mappings_at(from, i);

		rt_mappings_add(mappings, each->start, each->end, each->offset, each->module);
	}
}

bool rt_mappings_have(const struct rt_mappings *mappings, uint64_t start, uint64_t end,
		      const struct rt_module *module)
{
	for (size_t i = first_above(mappings, start);
	     i < rt_mappings_count(mappings) && rt_mappings_at(mappings, i)->start < end; i++)
		if (!module || rt_mappings_at(mappings, i)->module == module)
			return true;
	return false;
}

void rt_mappings_retain(struct rt_mappings *mappings, const struct rt_mappings *seen)
{
	size_t kept = 0;

	for (size_t i = 0; i < rt_mappings_count(mappings); i++) {
		struct rt_mapping *each = rt_mappings_at(mappings, i);

		if (rt_mappings_have(seen, each->start, each->end, NULL))
			*rt_mappings_at(mappings, kept++) = *each;
		else
			release(each);
	}
	mappings->sorted.size = kept * sizeof(struct rt_mapping);
}

void rt_mappings_forget(struct rt_mappings *mappings)
{
	for (size_t i = 0; i < rt_mappings_count(mappings); i++) {
		rt_mappings_at(mappings, i)->id = 0;
		rt_dict_free(&rt_mappings_at(mappings, i)->written);
	}
}

void rt_mappings_free(struct rt_mappings *mappings)
{
	for (size_t i = 0; i < rt_mappings_count(mappings); i++)
		release(rt_mappings_at(mappings, i));
	rt_buffer_free(&mappings->sorted);
}
