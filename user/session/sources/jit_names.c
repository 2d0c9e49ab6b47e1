// SPDX-License-Identifier: MIT
#include "user/session/sources/jit_names.h"

#include <stdlib.h>

#include "user/base/sorted.h"
#include "user/protocol/records/runtimes.h"

/* Marks what this segment has: in a line's number, and in a function's time, once it is applied. */
#define WRITTEN (1u << 31)

static uint64_t module_of(const struct rt_jit_names *names, const struct rt_code_change *code)
{
	return names->has_modules ? rt_hash(rt_code_file(code), code->file_size, 0) : RT_MODULE_JIT;
}

static void write_function(struct rt_jit_names *names, const struct rt_row_place *place,
			   const struct rt_code_change *code)
{
	uint64_t module = module_of(names, code);

	if (rt_dict_find(&names->modules, &module, sizeof(module)) < 0) {
		rt_write_module(place, module, names->has_modules ? rt_code_file(code) : "jit");
		rt_dict_intern(&names->modules, &module, sizeof(module));
	}
	rt_write_method(place, RT_METHOD_LOAD, module, code);
}

void rt_jit_names_apply(struct rt_jit_names *names, const struct rt_row_place *place,
			struct rt_code_change *change)
{
	for (struct rt_code_change *old;
	     (old = rt_code_map_take(&names->map, change->start, change->end)); free(old)) {
		if (old->time == WRITTEN)
			rt_write_method(place, RT_METHOD_UNLOAD, module_of(names, old), old);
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
	if (code->time != WRITTEN)
		write_function(names, place, code);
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
			rt_write_method(&place, RT_METHOD_STAYS, module_of(names, code), code);
		code->time = 0;
		for (uint32_t i = 0; i < code->line_count; i++)
			code->lines[i].line &= ~WRITTEN;
	}
	rt_dict_free(&names->modules);
	names->any_written = names->any_unloaded = false;
}
