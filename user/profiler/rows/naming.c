// SPDX-License-Identifier: MIT
#include "user/profiler/rows/naming.h"

#include <inttypes.h>
#include <stdio.h>

#include "user/profiler/rows/interpreted.h"
#include "user/profiler/symbols/demangle/demangle.h"
#include "user/profiler/symbols/symbolizer.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* A mapping of a process, and where and when its rows go. */
struct site {
	const struct rt_row_target *target;
	struct rt_process *process;
	struct rt_mapping *mapping;
};

/* With these, PerfView can fetch the module's other symbols by itself. Returns the id, or 0. */
static uint64_t write_metadata(const struct site *site)
{
	const struct rt_elf_summary *summary = &site->mapping->module->summary;
	char json[256], build_id[RT_BUILD_ID_TEXT];
	struct rt_rows *rows = site->target->rows;
	uint32_t count = rows->metadata.count;
	int index;

	if (!summary->code_end)
		return 0;
	index = rt_dict_intern(&rows->metadata, summary, sizeof(*summary));
	if (index != (int)count)
		return index < 0 ? 0 : rows->metadata_ids + index + 1;
	snprintf(json, sizeof(json),
		 "{\"type\":\"ELF\",\"build_id\":\"%s\",\"p_vaddr\":\"0x%" PRIx64
		 "\",\"p_offset\":\"0x%" PRIx64 "\"}",
		 rt_build_id_text(&summary->build_id, build_id), summary->code_address,
		 summary->code_offset);
	rt_row(site->target, RT_ROW_METADATA, { rows->metadata_ids + index + 1 }, { .text = json },
	       { .text = "" });
	return rows->metadata_ids + index + 1;
}

static void write_mapping(const struct site *site)
{
	uint64_t metadata = write_metadata(site);
	struct rt_mapping *mapping = site->mapping;

	mapping->id = ++site->target->rows->mapping_ids;
	rt_row(site->target, RT_ROW_MAPPING, { mapping->id }, { mapping->start }, { mapping->end },
	       { mapping->offset }, { .text = mapping->module->path }, { metadata });
}

static bool find_unwritten(const struct site *site, uint64_t address, struct rt_match *match)
{
	return address < site->mapping->end &&
	       rt_symbolizer_find(site->process, site->mapping, address, match) &&
	       rt_dict_find(&site->mapping->written, match, sizeof(*match)) < 0;
}

static void write_symbol(const struct site *site, const struct rt_match *match, uint64_t end)
{
	const struct rt_symbol *function = &match->symbol;
	struct rt_rows *rows = site->target->rows;
	const char *parameters;
	struct rt_frame frame;

	if (!match->set->provider->describe(match->set, function->name, function->start, &frame))
		return;
	rt_row(site->target, RT_ROW_SYMBOL, { ++rows->symbol_ids }, { site->mapping->id },
	       { function->start }, { end },
	       { .text = rt_symbol_demangle(rt_frame_function(&frame), &rows->spare) });
	parameters = end > function->start
			     ? rt_symbol_parameters(rt_frame_function(&frame), &rows->spare)
			     : "";
	if (*parameters)
		rt_row(site->target, RT_ROW_LINES + NT_LINES_PARAMETERS, { function->start },
		       { .text = parameters });
}

/*
 * Our ends are exclusive, as TraceEvent 3.1 has them. To 3.2 they are inclusive, so a function
 * would take the first byte of the one right behind it, and the first name given to an address
 * stays. An empty symbol, written before, claims that byte in 3.2 and means nothing to 3.1.
 */
static void write_function(const struct site *site, uint64_t address)
{
	struct rt_match function, next;

	if (!find_unwritten(site, address, &function))
		return;
	if (find_unwritten(site, function.symbol.end, &next))
		write_symbol(site, &next, next.symbol.start);
	write_symbol(site, &function, function.symbol.end);
	rt_dict_intern(&site->mapping->written, &function, sizeof(function));
}

/* The table's key goes among the mapping's written symbols, once it has its row. */
static void write_line(const struct site *site, uint64_t address)
{
	struct rt_mapping *mapping = site->mapping;
	struct rt_lines *lines = &site->target->rows->lines;
	uint64_t table = rt_lines_table(lines, mapping->module);

	if (!table)
		return;
	if (rt_dict_find(&mapping->written, &table, sizeof(table)) < 0) {
		rt_row(site->target, RT_ROW_LINES + NT_LINES_TABLE, { table }, { address });
		rt_dict_intern(&mapping->written, &table, sizeof(table));
	}
	rt_lines_need(lines, site->target, mapping->module,
		      address - mapping->start + mapping->offset);
}

/* Generated code can get another name at any time, so it is looked up for each stack. */
static void name_address(const struct site *site, uint64_t address)
{
	struct rt_mapping *mapping = site->mapping;
	struct rt_match match;
	uint64_t key, *slot;

	if (!mapping->id)
		write_mapping(site);
	key = (mapping->id * GOLDEN_RATIO + address) * GOLDEN_RATIO;
	slot = &site->target->rows->named[key >> (64 - RT_NAMED_BITS)];
	if (*slot == key || !rt_module_request(mapping->module))
		return;
	if (mapping->module->kind == RT_FRAME_INTERPRETED) {
		if (rt_interpreted_write(site->target, mapping, address))
			*slot = key;
		return;
	}
	write_function(site, address);
	write_line(site, address);
	if (mapping->module->kind != RT_FRAME_GENERATED)
		*slot = key;
	else if (!rt_symbolizer_find(site->process, mapping, address, &match))
		rt_late_note(site->target, site->process, mapping, address);
}

void rt_naming_write(const struct rt_row_target *target, struct rt_process *process,
		     const struct rt_stack *stack)
{
	struct site site = { target, process, NULL };

	for (uint32_t i = 0; i < stack->depth; i++) {
		site.mapping = stack->mappings[i];
		if (site.mapping)
			name_address(&site, stack->addresses[i]);
	}
}
