/* SPDX-License-Identifier: MIT */
/* The names of Go's functions, and for the resolver their lines and inlined calls. */
#pragma once

#include "user/profiler/runtimes/go/table.h"
#include "user/profiler/symbols/dwarf/rows.h"
#include "user/profiler/symbols/symtab.h"
#include "user/unwind/table.h"

struct rt_go_lines {
	struct rt_go_table table;
	struct rt_cursor function_data; /* empty if it was not found */
};

/* @fd is the table's file, or -1. */
void rt_go_add_names(const struct rt_go_table *table, const struct rt_unwind_input *input, int fd,
		     struct rt_symtab *symtab);

/* As rt_go_table_open(). @elf should be in memory, as much of it is referred to. */
bool rt_go_lines_open(struct rt_go_lines *lines, Elf *elf);
/* Gives the locations of @address, innermost first, and returns their count. */
size_t rt_go_lookup(const struct rt_go_lines *lines, uint64_t address, struct rt_line_rows *rows,
		    struct rt_line_ids locations[RT_MAX_LOCATIONS]);
