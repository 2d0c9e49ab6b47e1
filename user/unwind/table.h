/* SPDX-License-Identifier: MIT */
/* Compiles a module's CFI to rows. */
#pragma once

#include "user/base/symbols.h"
#include "user/unwind/cfi.h"

#define RT_MAX_CODE_SEGMENTS 16
#define RT_MAX_STUBS 8

/* Sorted by offset; neighbours differ; a gap, and the end, start with RT_RULE_NONE. */
struct rt_unwind_table {
	struct rt_unwind_row *rows; /* from malloc() */
	size_t count;
	bool cut; /* at the limit: from the last row on, the rule is RT_RULE_UNSUPPORTED */
};

typedef rt_vector(struct rt_unwind_row) rt_row_list;

struct rt_code_segment {
	uint64_t address, offset, size;
};

/* Code that has no CFI, but is known. */
struct rt_stub {
	uint64_t address, size;
	uint64_t rule;
};

/* Unused elements are zero. Where two describe the same start, the one listed first counts. */
struct rt_unwind_input {
	struct rt_cfi_section sections[2];
	struct rt_stub stubs[RT_MAX_STUBS];
	size_t stub_count;
	struct rt_cfi_section code;    /* aarch64 instructions to work out the other rules from */
	struct rt_cfi_section runtime; /* a language's own table, which is only hashed here */
	rt_row_list runtime_rows;      /* from that, in order. The last ends its code. */
	struct rt_code_segment segments[RT_MAX_CODE_SEGMENTS];
};

/* Where in the file the @size bytes at @address are. False unless one segment has them all. */
bool rt_code_offset(const struct rt_unwind_input *input, uint64_t address, uint64_t size,
		    uint64_t *offset);
/* Equal for inputs that give the same rows in the same way, and never 0. */
uint64_t rt_unwind_hash(const struct rt_unwind_input *input);
/* Adds the bounds in the file of each function that the sections describe, in order. */
void rt_unwind_functions(const struct rt_unwind_input *input, rt_symbol_list *functions);
/* Makes at most @limit rows, which is at least 1. Malformed input gives fewer. 0 or -ENOMEM. */
int rt_unwind_compile(struct rt_unwind_table *table, const struct rt_unwind_input *input,
		      size_t limit);
uint32_t rt_unwind_lookup(const struct rt_unwind_table *table, uint64_t offset);
void rt_unwind_table_free(struct rt_unwind_table *table);
