/* SPDX-License-Identifier: MIT */
/*
 * From an address to its unit, its function, the calls inlined there, and its line. Each step
 * indexes only what an address has asked for, once. Nothing is freed: the process ends instead.
 */
#pragma once

#include "user/base/symbols.h"
#include "user/profiler/symbols/dwarf/files.h"
#include "user/profiler/symbols/dwarf/functions.h"

/* Open @files, set what @rows asks for, and leave the rest zero. */
struct rt_dwarf {
	struct rt_dwarf_files files;
	struct rt_line_rows rows;
	struct rt_function_names names;
	rt_map(void *) units;	  /* by offset; NULL until one is needed */
	struct rt_symbols ranges; /* of those, by their index */
	bool read_aranges, read_units;
};

/* Gives the locations of @address, innermost first, and returns their count. */
size_t rt_dwarf_lookup(struct rt_dwarf *dwarf, uint64_t address,
		       struct rt_line_ids locations[RT_MAX_LOCATIONS]);
