// SPDX-License-Identifier: MIT
#include "user/profiler/rows/late.h"

#include <sys/param.h>

#include "user/base/system.h"
#include "user/profiler/retain.h"
#include "user/profiler/rows/rows.h"
#include "user/profiler/symbols/demangle/demangle.h"
#include "user/profiler/symbols/jit.h"

#define MAX_ADDRESSES (1 << 17)

struct writing {
	const struct rt_row_target *target;
	struct rt_process *process;
	rt_map(uint32_t) functions; /* by mapping and start: the id in its table */
};

void rt_late_note(const struct rt_row_target *target, struct rt_process *process,
		  const struct rt_mapping *mapping, uint64_t address)
{
	struct rt_late *late = &process->late;
	struct rt_late_mapping *own;
	struct rt_late_address *place;

	if (late->addresses.dict.count >= MAX_ADDRESSES ||
	    !(own = rt_map_put(&late->mappings, &mapping->id, sizeof(mapping->id))))
		return;
	if (!own->table) {
		*own = (struct rt_late_mapping){ mapping->start, mapping->end, mapping->offset,
						 rt_hash(&mapping->id, 8, rt_time(CLOCK_REALTIME)) |
							 1,
						 0 };
		rt_row(target, RT_ROW_LINES + NT_LINES_TABLE, { own->table }, { address });
	}
	place = rt_map_put(&late->addresses, (uint64_t[]){ mapping->id, address }, 16);
	if (place && !place->mapping)
		*place = (struct rt_late_address){ mapping->id, address, target->moment.time };
}

/* Returns its id in the table, or 0. */
static uint32_t write_function(struct writing *writing, const struct rt_late_address *place,
			       struct rt_late_mapping *mapping)
{
	struct rt_rows *rows = writing->target->rows;
	struct rt_symbol symbol;
	struct rt_frame frame;
	const char *name;
	uint32_t *id;

	if (!rt_jit_describe(writing->process, place->address, place->time, &symbol, &frame))
		return 0;
	id = rt_map_put(&writing->functions, (uint64_t[]){ place->mapping, symbol.start }, 16);
	if (!id || *id)
		return id ? *id : 0;
	*id = ++mapping->functions;
	name = rt_symbol_demangle(rt_frame_function(&frame), &rows->spare);
	rt_row(writing->target, RT_ROW_SYMBOL, { ++rows->symbol_ids }, { place->mapping },
	       { MAX(symbol.start, mapping->start) }, { MIN(symbol.end, mapping->end) },
	       { .text = name });
	rt_row(writing->target, RT_ROW_LINES + NT_LINES_FUNCTION, { mapping->table }, { *id },
	       { .text = name }, { .text = "" }, { 0 });
	return *id;
}

static bool write_frame(struct writing *writing, const struct rt_late_address *place)
{
	struct rt_late_mapping *mapping = rt_map_find(&writing->process->late.mappings,
						      &place->mapping, sizeof(place->mapping));
	uint32_t function = write_function(writing, place, mapping);

	if (!function)
		return false;
	rt_rows_write_location(writing->target, mapping->table,
			       place->address - mapping->start + mapping->offset,
			       (uint32_t[3]){ function });
	return true;
}

void rt_late_write(const struct rt_row_target *target, struct rt_process *process, uint64_t time)
{
	struct writing writing = { .target = target, process };
	struct rt_late *late = &process->late;
	uint64_t entries =
		late->addresses.dict.count ? rt_jit_catch_up(process, time) : late->entries;

	if (entries == late->entries)
		return;
	late->entries = entries;
	rt_map_retain(place, &late->addresses, !write_frame(&writing, place));
	rt_dict_free(&writing.functions.dict);
}

void rt_late_free(struct rt_late *late)
{
	rt_dict_free(&late->mappings.dict);
	rt_dict_free(&late->addresses.dict);
}
