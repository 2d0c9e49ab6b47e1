// SPDX-License-Identifier: MIT
#include "user/profiler/runtimes/go/names.h"

#define FIRST_DATA_WORD 38 /* of moduledata that may point at the function data */
#define TREES_CHECKED 64

struct inlined_call {
	uint32_t name, first_line;
	uint32_t site; /* an instruction of the function that has the call's own place */
};

/* The names stay in the file if they are many. There no name can have the place 0. */
static bool use_file(const struct rt_go_table *table, int fd, struct rt_symtab *symtab)
{
	uint64_t start = table->names.at - table->all.at, offset;
	uint64_t size = rt_cursor_left(&table->names) - rt_cursor_left(&table->units);

	return table->count && size > RT_MAX_COPIED_NAMES &&
	       (size = rt_elf_place(table->elf, table->module[0] + start - 1, size + 1, &offset)) &&
	       rt_symtab_use_file(symtab, fd, offset, size);
}

void rt_go_add_names(const struct rt_go_table *table, const struct rt_unwind_input *input, int fd,
		     struct rt_symtab *symtab)
{
	bool in_file = use_file(table, fd, symtab);
	struct rt_go_function function;
	uint64_t offset;

	for (uint32_t i = 0; i < table->count; i++) {
		const char *name;
		bool early; /* as its unwind row is */

		if (!rt_go_function(table, i, &function) ||
		    !rt_code_offset(input, function.entry, 1, &offset))
			continue;
		name = rt_go_string(table->names, function.name);
		early = offset && rt_go_is_signal_stub(name);
		if (in_file)
			rt_symtab_add_in_file(symtab, offset - early, function.size + early,
					      function.name + 1);
		else if (*name &&
			 symtab->names.size < RT_MAX_COPIED_NAMES + rt_cursor_left(&table->all))
			rt_symtab_add(symtab, offset - early, function.size + early, name);
	}
}

/* -1 where it has none. */
static int32_t value_at(const struct rt_go_table *table, const struct rt_go_function *function,
			enum rt_go_value which, uint32_t at)
{
	struct rt_go_run run = rt_go_runs(table, function, which);

	while (rt_go_next_run(table, function, &run))
		if (at < run.end)
			return run.value;
	return -1;
}

/* False unless it has the start of a name, and a site in the function. */
static bool read_call(const struct rt_go_lines *lines, const struct rt_go_function *function,
		      uint32_t index, struct inlined_call *call)
{
	const struct rt_go_table *table = &lines->table;
	uint64_t size = table->before_1_20 ? 20 : 16;
	struct rt_cursor in =
		rt_go_from(lines->function_data, function->inline_tree + index * size);

	rt_take(&in, table->before_1_20 ? 12 : 4);
	call->name = rt_take_uint(&in, 4);
	call->site = rt_take_uint(&in, 4);
	call->first_line = table->before_1_20 ? 0 : rt_take_uint(&in, 4);
	return !in.failed && call->site < function->size &&
	       *rt_go_string(table->names, call->name) &&
	       (!call->name || !table->names.at[call->name - 1]);
}

/* A tree's first call is made by the function itself. Zeros would pass for one with the first name.
 */
static bool has_trees(const struct rt_go_lines *lines)
{
	const struct rt_go_table *table = &lines->table;
	struct rt_go_function function;
	struct inlined_call call;
	unsigned checked = 0, named = 0;

	for (uint32_t i = 0; i < table->count && checked < TREES_CHECKED; i++) {
		if (!rt_go_function(table, i, &function) || function.inline_tree == UINT32_MAX)
			continue;
		if (!read_call(lines, &function, 0, &call) ||
		    value_at(table, &function, RT_GO_INLINED, call.site) >= 0)
			return false;
		checked++;
		named += call.name != 0;
	}
	return 2 * named > checked;
}

/* Its word of moduledata moves between versions that have one magic number, so each is tried. */
bool rt_go_lines_open(struct rt_go_lines *lines, Elf *elf)
{
	if (!rt_go_table_open(&lines->table, elf))
		return false;
	for (size_t i = FIRST_DATA_WORD; i < RT_GO_MODULE_WORDS; i++) {
		Elf_Data *data = rt_elf_read(elf, lines->table.module[i], UINT32_MAX, ELF_T_BYTE);

		if (!data)
			continue;
		lines->function_data = rt_cursor(data->d_buf, data->d_size);
		if (has_trees(lines))
			return true;
	}
	lines->function_data = rt_cursor("", 0);
	return true;
}

static struct rt_line_ids locate(const struct rt_go_table *table,
				 const struct rt_go_function *function, uint32_t at,
				 const struct inlined_call *callee, struct rt_line_rows *rows)
{
	int32_t file = value_at(table, function, RT_GO_FILE, at);
	int32_t line = value_at(table, function, RT_GO_LINE, at);
	struct rt_cursor unit = rt_go_from(table->units, 4 * (function->unit + (uint64_t)file));
	uint32_t place = rt_take_uint(&unit, 4);
	const char *path = file < 0 || unit.failed ? "" : rt_go_string(table->files, place);

	return (struct rt_line_ids){
		rt_line_rows_function(rows, rt_go_string(table->names, callee->name), "",
				      callee->first_line),
		*path ? rt_line_rows_file(rows, path, NULL) : 0,
		line > 0 ? line : 0,
	};
}

size_t rt_go_lookup(const struct rt_go_lines *lines, uint64_t address, struct rt_line_rows *rows,
		    struct rt_line_ids locations[RT_MAX_LOCATIONS])
{
	const struct rt_go_table *table = &lines->table;
	struct rt_go_function function;
	uint32_t at;

	if (!rt_go_function_at(table, address, &function))
		return 0;
	at = address - function.entry;
	if (value_at(table, &function, RT_GO_LINE, at) < 0)
		return 0;
	for (size_t count = 0; count < RT_MAX_LOCATIONS;) {
		int32_t index = value_at(table, &function, RT_GO_INLINED, at);
		struct inlined_call callee = { function.name, function.first_line, 0 };

		if (index >= 0 && !read_call(lines, &function, index, &callee))
			break;
		locations[count++] = locate(table, &function, at, &callee, rows);
		if (index < 0)
			return count;
		at = callee.site;
	}
	return 0;
}
