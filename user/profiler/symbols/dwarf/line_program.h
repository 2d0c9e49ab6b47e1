/* SPDX-License-Identifier: MIT */
/*
 * A unit's line program, of DWARF 2 to 5. libdw's reader gives no checksums, keeps 56 bytes for
 * each row, and sorts the rows of discarded functions in among those of a small program's code.
 * This one runs the program only as far as it must, and keeps a point to resume from now and then.
 */
#pragma once

#include "user/base/symbols.h"
#include "user/profiler/symbols/dwarf/rows.h"
#include "user/profiler/symbols/dwarf/sections.h"

struct rt_line_state {
	uint64_t address;
	const uint8_t *next; /* opcode */
	uint32_t file, line;
};

struct rt_line_file {
	const char *name;
	const uint8_t *md5; /* or NULL */
	uint32_t folder;
	uint32_t id; /* of its row, or 0 */
};

/* A zeroed one has no lines. */
struct rt_line_program {
	uint64_t code_start;
	rt_vector(struct rt_line_file) folders, files; /* folder 0 is the compiler's own */
	const uint8_t *argument_counts, *end;
	uint8_t step, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *unread; /* the first sequence that is not in @spans */
	rt_vector(struct rt_line_state) points;
	struct rt_symbols spans; /* the addresses from each point to the next */
};

/* @folder is the unit's DW_AT_comp_dir. */
void rt_line_program_open(struct rt_line_program *program, const struct rt_debug_file *file,
			  uint64_t offset, const char *folder);
/* Sets the file's number and the line. False if no row holds @address. */
bool rt_line_program_find(struct rt_line_program *program, uint64_t address,
			  struct rt_line_state *row);
/* The id of the file's row, or 0 if there is no such file. */
uint32_t rt_line_program_file(struct rt_line_program *program, uint64_t number,
			      struct rt_line_rows *rows);
