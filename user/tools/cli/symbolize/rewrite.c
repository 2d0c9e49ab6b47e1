// SPDX-License-Identifier: MIT
#include "user/tools/cli/symbolize/rewrite.h"

#include "nettrace/lines.h"
#include "user/tools/cli/cli.h"
#include "user/trace/export/nettrace.h"

#define FIRST_SYMBOL_ID (1ull << 48) /* above those of the input */

struct mapping {
	const struct cli_module *module;
	uint64_t id;
	uint64_t base; /* what an address has more than its offset */
};

struct rewrite {
	struct rt_nettrace out;
	struct cli_modules *modules;
	struct nt_schema symbol;
	uint64_t symbols;
	rt_map(struct mapping) mappings; /* by id */
	struct rt_buffer payload;
};

static void put_text(struct rt_buffer *payload, const char *text)
{
	size_t size = strnlen(text, RT_SYMBOL_NAME_SIZE);

	rt_put_uint(payload, size, 2);
	rt_put(payload, text, size);
}

/* Writes the payload so far, and clears it. */
static void add_row(struct rewrite *rewrite, struct nt_schema schema)
{
	struct rt_buffer *payload = &rewrite->payload;

	cli_allocated(payload->failed ? NULL : payload);
	rt_nettrace_add(&rewrite->out, schema, payload->data, payload->size);
	rt_buffer_clear(payload);
}

static void add_function(struct rewrite *rewrite, const struct mapping *mapping,
			 const struct rt_symbol *function)
{
	const char *name = function->data, *parameters = strchr(name, 0) + 1;
	struct rt_buffer *payload = &rewrite->payload;

	rt_put_varuint(payload, FIRST_SYMBOL_ID + rewrite->symbols++);
	rt_put_varuint(payload, mapping->id);
	rt_put_varuint(payload, mapping->base + function->start);
	rt_put_varuint(payload, mapping->base + function->end);
	put_text(payload, name);
	add_row(rewrite, rewrite->symbol);
	if (*parameters) {
		rt_put_uint(payload, mapping->base + function->start, 8);
		put_text(payload, parameters);
		add_row(rewrite, nt_lines_schema(NT_LINES_PARAMETERS));
	}
}

/* The last comes first, as TraceEvent 3.2 gives a function the byte after its end unless that is
 * taken. */
static void add_functions(struct rewrite *rewrite, const struct mapping *mapping,
			  const cli_offsets *unnamed)
{
	const struct rt_symbol *last = NULL;

	for (size_t i = rt_count(unnamed); i--;) {
		const struct rt_symbol *function =
			rt_symbols_find(&mapping->module->functions, unnamed->items[i]);

		if (function && function != last)
			add_function(rewrite, mapping, function);
		last = function;
	}
}

/* A table's rows are needed once, and its key by each mapping. */
static void add_lines(struct rewrite *rewrite, struct cli_module *module, uint64_t address)
{
	rt_put(&rewrite->payload, (uint64_t[]){ module->table, address }, 16);
	add_row(rewrite, nt_lines_schema(NT_LINES_TABLE));
	if (!module->rows.size)
		return;
	for (struct rt_cursor in = rt_cursor(module->rows.data, module->rows.size);
	     rt_cursor_left(&in);) {
		enum nt_lines_event id = rt_take_uint(&in, 1);
		struct rt_cursor row = rt_take_sized(&in);

		rt_nettrace_add(&rewrite->out, nt_lines_schema(id), row.at, rt_cursor_left(&row));
	}
	rt_buffer_free(&module->rows);
}

static const struct cli_use *use_at(struct rewrite *rewrite, const struct nt_read_event *event,
				    uint64_t address)
{
	return cli_modules_use(rewrite->modules, rewrite->out.copy.trace->input, event->thread->pid,
			       address);
}

static void follow_mapping(struct rewrite *rewrite, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint64_t id = rt_take_varuint(&in), start = rt_take_varuint(&in);
	struct mapping *mapping = cli_allocated(rt_map_put(&rewrite->mappings, &id, sizeof(id)));
	const struct cli_use *use = use_at(rewrite, event, start);

	rt_take_varuint(&in); /* its end */
	*mapping = (struct mapping){ use ? use->module : NULL, id, start - rt_take_varuint(&in) };
	if (!use || in.failed)
		return;
	if (use->module->table)
		add_lines(rewrite, use->module, start);
	add_functions(rewrite, mapping, &use->unnamed);
}

/* A symbol that only bounds a stripped function would take the place of its name. */
static bool is_outdated_symbol(struct rewrite *rewrite, struct rt_cursor in)
{
	const struct mapping *mapping;
	const struct rt_symbol *found;
	uint64_t start, end;
	struct rt_cursor name;

	rt_take_varuint(&in); /* its id */
	mapping = rt_map_find(&rewrite->mappings, &(uint64_t){ rt_take_varuint(&in) }, 8);
	start = rt_take_varuint(&in);
	end = rt_take_varuint(&in);
	name = rt_take_sized(&in);
	if (!mapping || !mapping->module || in.failed ||
	    !rt_is_offset_name(strndupa((const char *)name.at, rt_cursor_left(&name))))
		return false;
	found = rt_symbols_next(&mapping->module->functions, start - mapping->base);
	return found && found->start < end - mapping->base;
}

/* So would a line table that was there before. */
static bool is_outdated(struct rewrite *rewrite, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	const struct cli_use *use;

	if (event->schema->naming == NT_NAMES_NATIVE && event->schema->id == NT_PROCESS_SYMBOL)
		return is_outdated_symbol(rewrite, in);
	if (event->schema->naming != NT_NAMES_LINES || event->schema->id != NT_LINES_TABLE)
		return false;
	rt_take(&in, 8); /* its key */
	use = use_at(rewrite, event, rt_take_uint(&in, 8));
	return use && use->module->table;
}

int cli_rewrite(FILE *out, struct rt_trace *trace, struct cli_modules *modules,
		struct nt_schema symbol)
{
	struct rewrite rewrite = { .modules = modules, .symbol = symbol };
	int err = rt_nettrace_open(&rewrite.out, out, &(struct rt_conversion){ .trace = trace });

	if (err)
		return err;
	for (const struct nt_read_event *event; (event = rt_nettrace_next(&rewrite.out));) {
		if (!is_outdated(&rewrite, event))
			rt_nettrace_keep(&rewrite.out);
		if (event->schema->naming == NT_NAMES_NATIVE &&
		    event->schema->id == NT_PROCESS_MAPPING)
			follow_mapping(&rewrite, event);
	}
	rt_dict_free(&rewrite.mappings.dict);
	rt_buffer_free(&rewrite.payload);
	return rt_nettrace_close(&rewrite.out);
}
