// SPDX-License-Identifier: MIT
#include "user/profiler/rows/naming.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define GRAIN 16 /* functions mostly start at a multiple */
#define CHUNK (64 * GRAIN)

/* A mapping, and where its names come from. */
struct site {
	struct rt_rows *rows;
	const struct rt_moment *moment;
	struct rt_mapping *mapping;
	const struct rt_symbols *symbols;
	const struct rt_perf_map *perf_map; /* instead, for generated code */
};

/* Its addresses are cut to the mapping. The whole is its key among those written. */
struct function {
	uint64_t start, end;
	uint32_t name; /* its place in the source */
	uint32_t generation;
};

bool rt_naming_catch_up(struct rt_process *process, const struct rt_stack *stack, uint64_t time)
{
	for (uint32_t i = 0; i < stack->depth; i++)
		if (rt_stack_enters(stack, i) && rt_module_is_generated(stack->mappings[i]->module))
			return rt_perf_map_update(&process->perf_map, process->pid, time);
	return true;
}

/* With these, PerfView can fetch the module's other symbols by itself. Returns the id, or 0. */
static uint64_t write_metadata(const struct site *site)
{
	const struct rt_elf_summary *summary = rt_module_summary(site->mapping->module);
	char json[256], build_id[RT_BUILD_ID_TEXT];
	struct rt_rows *rows = site->rows;
	uint32_t count = rows->metadata.count;
	int index;

	if (!summary->build_id.size)
		return 0;
	index = rt_dict_intern(&rows->metadata, &summary->build_id, sizeof(summary->build_id));
	if (index != (int)count)
		return index < 0 ? 0 : rows->metadata_ids + index + 1;
	snprintf(json, sizeof(json),
		 "{\"type\":\"ELF\",\"build_id\":\"%s\",\"p_vaddr\":\"0x%" PRIx64
		 "\",\"p_offset\":\"0x%" PRIx64 "\"}",
		 rt_build_id_text(&summary->build_id, build_id), summary->code_address,
		 summary->code_offset);
	rt_put_varuint(&rows->payload, rows->metadata_ids + index + 1);
	rt_rows_put_text(rows, json);
	rt_rows_put_text(rows, "");
	rt_rows_write(rows, RT_ROW_METADATA, site->moment, NULL);
	return rows->metadata_ids + index + 1;
}

static void write_mapping(const struct site *site)
{
	uint64_t metadata = write_metadata(site);
	struct rt_mapping *mapping = site->mapping;
	struct rt_rows *rows = site->rows;

	mapping->id = ++rows->mapping_ids;
	rt_put_varuint(&rows->payload, mapping->id);
	rt_put_varuint(&rows->payload, mapping->start);
	rt_put_varuint(&rows->payload, mapping->end);
	rt_put_varuint(&rows->payload, mapping->offset);
	rt_rows_put_text(rows, rt_module_path(mapping->module));
	rt_put_varuint(&rows->payload, metadata);
	rt_rows_write(rows, RT_ROW_MAPPING, site->moment, NULL);
}

static bool find_function(const struct site *site, uint64_t address, struct function *function)
{
	const struct rt_mapping *mapping = site->mapping;
	uint64_t bias = mapping->start - mapping->offset, start, end;
	const struct rt_symbol *symbol;
	int line;

	if (site->perf_map) {
		line = rt_ranges_locate(&site->perf_map->ranges, address, &start, &end);
		if (line >= 0)
			*function = (struct function){ MAX(start, mapping->start),
						       MIN(end, mapping->end), line,
						       site->perf_map->generation };
		return line >= 0;
	}
	symbol = rt_symbols_find(site->symbols, address - bias);
	if (symbol)
		*function =
			(struct function){ MAX(symbol->start, mapping->offset) + bias,
					   MIN(symbol->start + symbol->size + bias, mapping->end),
					   symbol->name, 0 };
	return symbol;
}

static bool find_unwritten(const struct site *site, uint64_t address, struct function *function)
{
	return address < site->mapping->end && find_function(site, address, function) &&
	       rt_dict_find(&site->mapping->written, function, sizeof(*function)) < 0;
}

static void write_symbol(const struct site *site, const struct function *function, uint64_t end)
{
	struct rt_rows *rows = site->rows;
	char spare[RT_SYMBOL_NAME_SIZE];
	const char *name = site->perf_map ? rt_perf_map_name(site->perf_map, (int)function->name,
							     function->start, spare, sizeof(spare))
					  : rt_symbols_name(site->symbols, function->name, spare);

	if (!*name)
		return;
	rt_put_varuint(&rows->payload, ++rows->symbol_ids);
	rt_put_varuint(&rows->payload, site->mapping->id);
	rt_put_varuint(&rows->payload, function->start);
	rt_put_varuint(&rows->payload, end);
	rt_rows_put_text(rows, rt_symbol_demangle(name, &rows->spare));
	rt_rows_write(rows, RT_ROW_SYMBOL, site->moment, NULL);
}

/*
 * Our ends are exclusive, as TraceEvent 3.1 has them. To 3.2 they are inclusive, so a function
 * would take the first byte of the one right behind it, and the first name given to an address
 * stays. An empty symbol, written before, claims that byte in 3.2 and means nothing to 3.1.
 */
static void write_function(const struct site *site, uint64_t address)
{
	struct function function, next;

	if (!find_unwritten(site, address, &function))
		return;
	if (find_unwritten(site, function.end, &next))
		write_symbol(site, &next, next.start);
	write_symbol(site, &function, function.end);
	rt_dict_intern(&site->mapping->written, &function, sizeof(function));
}

/* Once @offset is named, so is the rest of its function, or of its gap between two. */
static void note_named(const struct site *site, struct rt_named *named, uint64_t offset)
{
	uint64_t chunk = offset / CHUNK, first = chunk * CHUNK, start, end;

	if (named->mapping != site->mapping->id || named->chunk != chunk)
		*named = (struct rt_named){ site->mapping->id, chunk, 0 };
	rt_symbols_stretch(site->symbols, offset, &start, &end);
	for (uint64_t bit = howmany(MAX(start, first) - first, GRAIN);
	     bit < MIN(end - first, CHUNK) / GRAIN; bit++)
		named->bits |= 1ULL << bit;
}

static void name_address(struct site *site, const struct rt_process *process, uint64_t address)
{
	struct rt_mapping *mapping = site->mapping;
	uint64_t offset = address - mapping->start + mapping->offset;
	struct rt_named *named;

	if (!mapping->id)
		write_mapping(site);
	named = &site->rows->named[(offset / CHUNK + mapping->id * 1237) % RT_NAMED_CHUNKS];
	if (named->mapping == mapping->id && named->chunk == offset / CHUNK &&
	    named->bits >> offset % CHUNK / GRAIN & 1)
		return;
	site->perf_map = rt_module_is_generated(mapping->module) ? &process->perf_map : NULL;
	site->symbols = rt_module_symbols(mapping->module);
	if (!site->symbols)
		return;
	write_function(site, address);
	if (!site->perf_map)
		note_named(site, named, offset);
}

void rt_naming_write(struct rt_rows *rows, const struct rt_moment *moment,
		     const struct rt_process *process, const struct rt_stack *stack)
{
	struct site site = { .rows = rows, .moment = moment };

	for (uint32_t i = 0; i < stack->depth; i++) {
		site.mapping = stack->mappings[i];
		if (site.mapping)
			name_address(&site, process, stack->addresses[i]);
	}
}
