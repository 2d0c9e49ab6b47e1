/* SPDX-License-Identifier: MIT */
/*
 * Reads DWARF call frame information, for the machine that we run on. Trusts no byte of it,
 * allocates nothing, and is async-signal-safe.
 */
#pragma once

#include "user/unwind/encoding.h"
#include "user/unwind/rule.h"

#define RT_CFI_REMEMBERED 4 /* compilers nest one deep */

struct rt_cfi_section {
	const uint8_t *data;
	size_t size;
	uint64_t address; /* of @data, as the code's addresses are counted */
	bool debug;	  /* .debug_frame, not .eh_frame */
};

/* One function's entry (FDE), with what its common entry (CIE) adds. */
struct rt_cfi_function {
	uint64_t start, end;
	struct rt_cursor common, own; /* instructions */
	uint64_t bias;		      /* for rt_take_pointer() */
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_column;
	uint8_t encoding;
	bool augmented;
};

struct rt_cfi_run {
	struct rt_cfi_function function;
	uint64_t address; /* where the next row starts */
	struct rt_cfi_state state, initial, remembered[RT_CFI_REMEMBERED];
	unsigned depth;
};

/* The offset of the entry after the one at @offset; 0 if that is no entry. */
size_t rt_cfi_skip(const struct rt_cfi_section *section, size_t offset);
/* False if the entry at @offset is a common one, or malformed. */
bool rt_cfi_function(const struct rt_cfi_section *section, size_t offset,
		     struct rt_cfi_function *function);

/* The address of the .eh_frame that @index, an .eh_frame_hdr, is for. 0 if it is malformed. */
uint64_t rt_cfi_indexed_section(const struct rt_cfi_section *index);
/* The address of the only entry that may cover @address, or 0. */
uint64_t rt_cfi_search(const struct rt_cfi_section *index, uint64_t address);

/* Set @run->function first. */
void rt_cfi_start(struct rt_cfi_run *run);
/* The rule from @run->address, which must be below the function's end, up to its new value. */
uint32_t rt_cfi_next(struct rt_cfi_run *run);
