/* SPDX-License-Identifier: MIT */
/*
 * Names the function that a DIE stands for, as its symbol would: by its linkage name or, where GCC
 * gives none because the function is local to its unit, by the scopes around it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "user/base/vector.h"
#include "user/profiler/symbols/dwarf/rows.h"

/* A subprogram, or a DIE that has one below it. */
struct rt_nested_die {
	uint32_t offset; /* from the unit's root */
	uint32_t parent; /* its index + 1, or 0 for the root */
};

typedef rt_vector(struct rt_nested_die) rt_nesting;

/* A zeroed one is ready. */
struct rt_function_names {
	rt_map(uint32_t) ids;	  /* of the rows of the DIEs that are named, by their address */
	rt_map(rt_nesting) units; /* by their root's address; each is in the order of the file */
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
