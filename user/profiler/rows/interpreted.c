// SPDX-License-Identifier: MIT
/* Each mapping has a line table, whose ids are the places of its entries among what is written. */
#include "user/profiler/rows/interpreted.h"

#include <string.h>

#include "user/base/system.h"
#include "user/profiler/rows/rows.h"

/* Sets @id, to 0 if memory ran out, and returns whether @key is new to the trace. */
static bool is_new(struct rt_mapping *mapping, const void *key, size_t size, uint32_t *id)
{
	uint32_t count = mapping->written.count;
	int index = rt_dict_intern(&mapping->written, key, size);

	*id = index < 0 ? 0 : index + 1;
	return *id > count;
}

static void write_symbol(const struct rt_row_target *target, const struct rt_mapping *mapping,
			 uint64_t function, const char *name)
{
	rt_row(target, RT_ROW_SYMBOL, { ++target->rows->symbol_ids }, { mapping->id }, { function },
	       { function + RT_PLACES }, { .text = name });
}

static uint64_t write_table(const struct rt_row_target *target, struct rt_mapping *mapping)
{
	struct rt_rows *rows = target->rows;
	uint64_t table;

	rows->table_seed = rows->table_seed ?: rt_time(CLOCK_REALTIME);
	table = rt_hash(&mapping->id, sizeof(mapping->id), rows->table_seed) | 1;
	if (is_new(mapping, &table, sizeof(table), &(uint32_t){ 0 }))
		rt_row(target, RT_ROW_LINES + NT_LINES_TABLE, { table }, { mapping->start });
	return table;
}

bool rt_interpreted_write(const struct rt_row_target *target, struct rt_mapping *mapping,
			  uint64_t address)
{
	const struct rt_interpreter *interpreter = rt_interpreter_at(address);
	const struct rt_description *description =
		rt_descriptions_find(&target->rows->descriptions, target->moment.pid, address);
	uint64_t start = address - address % RT_PLACES, table;
	struct rt_function_name name;
	uint32_t function, file = 0;

	if (!description || !interpreter->name_of(description, &name)) {
		if (is_new(mapping, &(uint64_t){ start + 1 }, sizeof(start), &function))
			write_symbol(target, mapping, start, interpreter->name);
		return false;
	}
	table = write_table(target, mapping);
	if (is_new(mapping, &start, sizeof(start), &function)) {
		write_symbol(target, mapping, start, name.function);
		rt_row(target, RT_ROW_LINES + NT_LINES_FUNCTION, { table }, { function },
		       { .text = name.function }, { .text = "" }, { description->first_line });
	}
	if (*name.file && is_new(mapping, name.file, strlen(name.file) + 1, &file))
		rt_row(target, RT_ROW_LINES + NT_LINES_FILE, { table }, { file },
		       { .text = name.file }, { .text = "" }, { 0 }, { 0 });
	rt_rows_write_location(
		target, table, address - mapping->start + mapping->offset,
		(uint32_t[]){ function, file, interpreter->line_of(description, address - start) });
	return true;
}
