/* SPDX-License-Identifier: MIT */
/*
 * Names the function that a DIE stands for, as its symbol would: by its linkage name or, where GCC
 * gives none because the function is local to its unit, by the scopes around it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "user/base/vector.h"
#include "user/profiler/symbols/dwarf/rows.h"

typedef rt_vector(Dwarf_Die) rt_dies;

/* A zeroed one is ready. DIEs are known by their address in memory. */
struct rt_function_names {
	rt_map(uint32_t) ids;	/* of the rows of those that are named */
	rt_map(rt_dies) scopes; /* of a DIE: those of its children that have some too */
	struct rt_buffer name, spare;
};

/* @die is a subprogram or an inlined subroutine. Returns the id of its row, or 0. */
uint32_t rt_function_id(struct rt_function_names *names, Dwarf_Die *die, struct rt_line_rows *rows);

static inline const char *rt_die_string(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static inline uint64_t rt_die_number(Dwarf_Die *die, unsigned name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? otherwise : number;
}
