// SPDX-License-Identifier: MIT
#include "user/profiler/rows.h"

#include <string.h>
#include <sys/param.h>

#include "user/include/ringtrace.h"
#include "user/profiler/host.h"

// clang-format off
#define NUMBER(name) { name, NT_VARUINT, 0 }
#define TEXT(name) { name, NT_ARRAY, NT_UTF8_UNIT }
// clang-format on
#define SCHEMA(provider_, name_, id_, fields_)                                                  \
	{                                                                                       \
		.provider = (provider_), .name = (name_), .id = (id_), .level = RINGTRACE_INFO, \
		.stock = true, .fields = (fields_),                                             \
		.field_count = sizeof(fields_) / sizeof(*(fields_))                             \
	}

static const struct nt_field process_fields[] = { NUMBER("NamespaceId"), TEXT("Name"),
						  TEXT("NamespaceName") };
static const struct nt_field mapping_fields[] = { NUMBER("Id"),		NUMBER("StartAddress"),
						  NUMBER("EndAddress"), NUMBER("FileOffset"),
						  TEXT("FileName"),	NUMBER("MetadataId") };
static const struct nt_field symbol_fields[] = { NUMBER("Id"), NUMBER("MappingId"),
						 NUMBER("StartAddress"), NUMBER("EndAddress"),
						 TEXT("Name") };
static const struct nt_field value_fields[] = { NUMBER("Value") };
static const struct nt_field sample_fields[] = { { "Type", NT_I32, 0 } };

static const struct nt_schema schemas[RT_ROW_KINDS] = {
	[RT_ROW_PROCESS] =
		SCHEMA(NT_PROVIDER_SYSTEM, "ExistingProcess", NT_EXISTING_PROCESS, process_fields),
	[RT_ROW_MAPPING] =
		SCHEMA(NT_PROVIDER_SYSTEM, "ProcessMapping", NT_PROCESS_MAPPING, mapping_fields),
	[RT_ROW_SYMBOL] =
		SCHEMA(NT_PROVIDER_SYSTEM, "ProcessSymbol", NT_PROCESS_SYMBOL, symbol_fields),
	[RT_ROW_CPU] = SCHEMA(NT_PROVIDER_VALUES, "cpu", 1, value_fields),
	[RT_ROW_CSWITCH] = SCHEMA(NT_PROVIDER_VALUES, "cswitch", 2, value_fields),
	[RT_ROW_THREAD_SAMPLE] = SCHEMA(NT_PROVIDER_SAMPLES, "ThreadSample", 0, sample_fields),
};

static int schema_id(struct rt_rows *rows, enum rt_row_kind kind)
{
	if (rows->schemas[kind] <= 0) {
		struct nt_schema schema = schemas[kind];

		rows->schemas[kind] = rows->output->schema(rows->output, &schema);
	}
	return rows->schemas[kind];
}

/* Writes the payload that was put, and clears it. */
static void write_row(struct rt_rows *rows, enum rt_row_kind kind, const struct rt_moment *moment,
		      const struct rt_stack *stack)
{
	int schema = schema_id(rows, kind);
	struct nt_event event = {
		.schema = schema,
		.pid = moment->pid,
		.tid = moment->tid,
		.cpu = moment->cpu,
		.time = moment->time,
		.sorted = true,
		.depth = stack ? stack->depth : 0,
		.stack = stack ? stack->addresses : NULL,
		.size = rows->payload.size,
		.payload = rows->payload.data,
	};

	if (schema < 0 || rows->payload.failed)
		rows->output->lost(rows->output, 1);
	else
		rows->output->event(rows->output, &event);
	nt_buffer_clear(&rows->payload);
}

static void put_text(struct nt_buffer *payload, const char *text, size_t limit)
{
	size_t length = strnlen(text, limit);

	nt_put_uint(payload, length, sizeof(uint16_t));
	nt_put(payload, text, length);
}

/*
 * Never as ProcessCreate. If TraceEvent knows the pid, that starts a second process which gets the
 * mappings while the threads stay with the first, and nothing after an exec has a name.
 */
static void write_process(struct rt_rows *rows, const struct rt_moment *moment,
			  struct rt_process *process, const char name[RT_NAME_SIZE])
{
	nt_put_varuint(&rows->payload, process->pid);
	put_text(&rows->payload, name, RT_NAME_SIZE);
	put_text(&rows->payload, "", 0);
	write_row(rows, RT_ROW_PROCESS, moment, NULL);
	process->written = true;
}

static void write_mapping(struct rt_rows *rows, const struct rt_moment *moment,
			  struct rt_mapping *mapping)
{
	mapping->id = ++rows->mapping_ids;
	nt_put_varuint(&rows->payload, mapping->id);
	nt_put_varuint(&rows->payload, mapping->start);
	nt_put_varuint(&rows->payload, mapping->end);
	nt_put_varuint(&rows->payload, mapping->offset);
	put_text(&rows->payload, rt_module_path(mapping->module), NT_MAX_ELEMENTS);
	nt_put_varuint(&rows->payload, 0);
	write_row(rows, RT_ROW_MAPPING, moment, NULL);
}

/* @start and @end are offsets in the file, and are cut to the part that is mapped. */
static void write_symbol(struct rt_rows *rows, const struct rt_moment *moment,
			 const struct rt_mapping *mapping, uint64_t start, uint64_t end,
			 const char *name)
{
	uint64_t bias = mapping->start - mapping->offset;

	nt_put_varuint(&rows->payload, ++rows->symbol_ids);
	nt_put_varuint(&rows->payload, mapping->id);
	nt_put_varuint(&rows->payload, MAX(start, mapping->offset) + bias);
	nt_put_varuint(&rows->payload, MIN(end + bias, mapping->end));
	put_text(&rows->payload, name, NT_MAX_ELEMENTS);
	write_row(rows, RT_ROW_SYMBOL, moment, NULL);
}

static bool is_written(const struct rt_mapping *mapping, const struct rt_symbol *symbol)
{
	return nt_table_find(&mapping->written, &symbol->start, sizeof(symbol->start)) >= 0;
}

/*
 * Our ends are exclusive, as TraceEvent 3.1 has them. To 3.2 they are inclusive, so a function
 * would take the first byte of the one right behind it, and the first name given to an address
 * stays. An empty symbol, written before, claims that byte in 3.2 and means nothing to 3.1.
 */
static void name_address(struct rt_rows *rows, const struct rt_moment *moment,
			 struct rt_mapping *mapping, uint64_t address)
{
	const struct rt_symbols *symbols = rt_module_symbols(mapping->module);
	const struct rt_symbol *symbol, *next;
	uint64_t end;

	if (!mapping->id)
		write_mapping(rows, moment, mapping);
	if (!symbols)
		return;
	symbol = rt_symbols_find(symbols, address - mapping->start + mapping->offset);
	if (!symbol || is_written(mapping, symbol))
		return;
	end = symbol->start + symbol->size;
	next = rt_symbols_find(symbols, end);
	if (next && !is_written(mapping, next) &&
	    end - mapping->offset < mapping->end - mapping->start)
		write_symbol(rows, moment, mapping, end, end, rt_symbol_name(symbols, next));
	write_symbol(rows, moment, mapping, symbol->start, end, rt_symbol_name(symbols, symbol));
	nt_table_intern(&mapping->written, &symbol->start, sizeof(symbol->start));
}

/*
 * PerfView shows the sum of the values as milliseconds, and they are whole numbers. Rounding up
 * or down by chance keeps each function's sum right at any rate.
 */
static uint64_t weight(const struct rt_rows *rows, const struct rt_sample *sample)
{
	uint64_t chance = nt_hash(&rows->output->samples, sizeof(rows->output->samples), 0);

	return ((sample->weight ?: rows->period) + chance % RT_MILLISECOND) / RT_MILLISECOND;
}

void rt_rows_sample(struct rt_rows *rows, const struct rt_moment *moment,
		    struct rt_process *process, const struct rt_sample *sample,
		    const struct rt_stack *stack)
{
	char name[RT_NAME_SIZE + 1] = "";

	memcpy(name, sample->thread_name, RT_NAME_SIZE);
	if (*name)
		rows->output->name_thread(rows->output, moment->pid, moment->tid, name);
	if (!process->written && *sample->process_name)
		write_process(rows, moment, process, sample->process_name);
	for (uint32_t i = 0; i < stack->depth; i++)
		if (stack->mappings[i])
			name_address(rows, moment, stack->mappings[i], stack->addresses[i]);

	if (sample->kind == RT_SAMPLE_OFF_CPU) {
		nt_put_varuint(&rows->payload, sample->weight);
		write_row(rows, RT_ROW_CSWITCH, moment, stack);
	}
	if (sample->kind != RT_SAMPLE_CPU)
		return;
	/* PerfView reads the first and dotnet-trace the second, which is wrong in the other order.
	 */
	nt_put_varuint(&rows->payload, weight(rows, sample));
	write_row(rows, RT_ROW_CPU, moment, stack);
	nt_put_uint(&rows->payload, NT_SAMPLE_ON_CPU, sizeof(int32_t));
	write_row(rows, RT_ROW_THREAD_SAMPLE, moment, stack);
	rows->output->samples++;
}

void rt_rows_end_burst(struct rt_rows *rows, const struct rt_moment *moment)
{
	nt_put_uint(&rows->payload, NT_SAMPLE_OFF_CPU, sizeof(int32_t));
	write_row(rows, RT_ROW_THREAD_SAMPLE, moment, NULL);
}

void rt_rows_free(struct rt_rows *rows)
{
	nt_buffer_free(&rows->payload);
}
