// SPDX-License-Identifier: MIT
#include "user/session/sources/jit_names.h"

#include <stdlib.h>

#include "user/protocol/records/runtimes.h"

/* Set in a line's number, and in a function's time, which has served by then. */
#define WRITTEN (1u << 31)

struct walk {
	struct rt_jit_names *names;
	const struct rt_row_place *place;
};

static void write_unload(void *context, struct rt_code_change *code)
{
	const struct walk *walk = context;

	if (code->time != WRITTEN)
		return;
	rt_write_method(walk->place, RT_METHOD_UNLOAD, code);
	walk->names->any_unloaded = true;
}

void rt_jit_names_apply(struct rt_jit_names *names, const struct rt_row_place *place,
			struct rt_code_change *change)
{
	rt_code_map_clear(&names->map, change->start, change->end, write_unload,
			  &(struct walk){ names, place });
	change->time = 0;
	if (change->name_size)
		rt_code_map_add(&names->map, change);
	else
		free(change);
}

static void write_line(const struct rt_row_place *place, struct rt_code_change *code,
		       uint64_t offset)
{
	uint32_t low = 0, high = code->line_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (code->lines[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low-- || !code->lines[low].line || code->lines[low].line & WRITTEN)
		return;
	rt_write_line(place, code, low);
	code->lines[low].line |= WRITTEN;
}

void rt_jit_names_write(struct rt_jit_names *names, const struct rt_row_place *place,
			uint64_t address)
{
	struct rt_code_change *code = rt_code_map_find(&names->map, address, address + 1);

	if (!code || address < code->start || address >= code->end)
		return;
	if (!names->any_written)
		rt_write_module(place, RT_MODULE_JIT, "jit");
	if (code->time != WRITTEN)
		rt_write_method(place, RT_METHOD_LOAD, code);
	names->any_written = true;
	code->time = WRITTEN;
	write_line(place, code, address - code->start);
}

/*
 * TraceEvent names addresses at an unload or a rundown. What is left at the end gets the name of
 * the first load there, which is wrong once memory has been used again.
 */
static void forget(void *context, struct rt_code_change *code)
{
	const struct walk *walk = context;

	if (code->time != WRITTEN)
		return;
	if (walk->names->any_unloaded)
		rt_write_method(walk->place, RT_METHOD_STAYS, code);
	code->time = 0;
	for (uint32_t i = 0; i < code->line_count; i++)
		code->lines[i].line &= ~WRITTEN;
}

void rt_jit_names_forget(struct rt_jit_names *names, const struct rt_row_place *place)
{
	if (names->any_written)
		rt_code_map_visit(&names->map, forget, &(struct walk){ names, place });
	names->any_written = names->any_unloaded = false;
}
