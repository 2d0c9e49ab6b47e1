/* SPDX-License-Identifier: MIT */
/*
 * Finds the few DIEs of a unit that matter, for libdw to read. It steps over the others by the
 * sizes of their abbreviations, which libdw would work out again for each, under a lock.
 */
#pragma once

#include <elfutils/libdw.h>

#include "user/base/cursor.h"
#include "user/base/vector.h"

struct rt_abbreviation {
	uint32_t steps; /* the index of its first + 1, or 0 until a DIE has it */
	uint16_t tag;
	bool has_children, has_code;
};

/* What all walks of one unit share. */
struct rt_walker {
	Dwarf_CU *unit;
	const uint8_t *end;
	uint8_t address_size, offset_size, version;
	rt_vector(struct rt_abbreviation) abbreviations; /* by code */
	rt_vector(uint32_t) steps;
};

struct rt_walk {
	struct rt_walker *walker;
	struct rt_cursor in;
	int depth; /* of @die below the first one */
	int next_depth;
	Dwarf_Die die;
	struct rt_abbreviation is;
};

void rt_walker_open(struct rt_walker *walker, Dwarf_Die *root);
void rt_walker_free(struct rt_walker *walker);

/* Before the DIEs below @parent. */
struct rt_walk rt_walk_below(struct rt_walker *walker, const Dwarf_Die *parent);
/* Moves to the next one that has children or code, or is a subprogram. False if there is none. */
bool rt_walk_next(struct rt_walk *walk);
