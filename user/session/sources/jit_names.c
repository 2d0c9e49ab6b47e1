// SPDX-License-Identifier: MIT
#include "user/session/sources/jit_names.h"

#include <stdlib.h>

#include "user/base/sorted.h"
#include "user/protocol/records/runtimes.h"

/* Marks what this segment has: in a line's number, and in a function's time, once it is applied. */
#define WRITTEN (1u << 31)

void rt_jit_names_apply(struct rt_jit_names *names, const struct rt_row_place *place,
			struct rt_code_change *change)
{
	for (struct rt_code_change *old;
	     (old = rt_code_map_take(&names->map, change->start, change->end)); free(old)) {
		if (old->time == WRITTEN)
			rt_write_method(place, RT_METHOD_UNLOAD, old);
		names->any_unloaded |= old->time == WRITTEN;
	}
	change->time = 0;
	if (change->name_size)
		rt_code_map_add(&names->map, change);
	else
		free(change);
}

static void write_line(const struct rt_row_place *place, struct rt_code_change *code,
		       uint64_t offset)
{
	size_t index = rt_bisect(i, code->line_count, code->lines[i].offset > offset);

	if (!index-- || !code->lines[index].line || code->lines[index].line & WRITTEN)
		return;
	rt_write_line(place, code, index);
	code->lines[index].line |= WRITTEN;
}

void rt_jit_names_write(struct rt_jit_names *names, const struct rt_row_place *place,
			uint64_t address)
{
	struct rt_code_change *code = rt_code_map_find(&names->map, address);

	if (!code)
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
void rt_jit_names_forget(struct rt_jit_names *names, struct rt_row_place place)
{
	if (!names->any_written)
		return;
	rt_symbols_each(symbol, &names->map.symbols) {
		struct rt_code_change *code = symbol->data;

		if (code->time != WRITTEN)
			continue;
		if (names->any_unloaded)
			rt_write_method(&place, RT_METHOD_STAYS, code);
		code->time = 0;
		for (uint32_t i = 0; i < code->line_count; i++)
			code->lines[i].line &= ~WRITTEN;
	}
	names->any_written = names->any_unloaded = false;
}
