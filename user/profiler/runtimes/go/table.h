/* SPDX-License-Identifier: MIT */
/*
 * The table by which Go's runtime walks and names its own stacks (.gopclntab), from Go 1.18 on.
 * Stripping keeps it. No byte of it is trusted.
 */
#pragma once

#include "user/base/cursor.h"
#include "user/profiler/symbols/elf_file.h"

#define RT_GO_MODULE_WORDS 48

/* It points into its file. A zeroed one has no functions. */
struct rt_go_table {
	Elf *elf;
	uint64_t module[RT_GO_MODULE_WORDS]; /* the start of the runtime's moduledata */
	uint64_t text;			     /* the address that entries count from */
	uint32_t count;			     /* of functions */
	uint8_t quantum;		     /* of an instruction's size */
	bool before_1_20;
	struct rt_cursor all, names, units, files, values, functions;
};

/* The values that a function has at each instruction. */
enum rt_go_value {
	RT_GO_SP_DELTA, /* how far the stack pointer is below where it was at the entry */
	RT_GO_FILE,
	RT_GO_LINE,
	RT_GO_INLINED, /* an index in its tree of inlined calls */
	RT_GO_VALUES
};

struct rt_go_function {
	uint64_t entry;
	uint32_t size; /* with the padding behind it */
	uint32_t name, unit, first_line;
	uint32_t values[RT_GO_VALUES]; /* places in the table's; 0 for none */
	uint32_t inline_tree;	       /* its place in the function data, or UINT32_MAX */
	bool outermost, writes_sp;
};

/* From @start up to @end, which count from the entry, the value is @value. */
struct rt_go_run {
	uint32_t start, end;
	int32_t value;
	struct rt_cursor rest;
};

/* False, with a zeroed @table, unless @elf has one of a layout that we know. */
bool rt_go_table_open(struct rt_go_table *table, Elf *elf);
/* Likewise, but it does not read the table. */
bool rt_go_has_table(Elf *elf);

/* By any version from 1.13 on. */
static inline bool rt_go_built(Elf *elf)
{
	return rt_elf_find_section(elf, ".go.buildinfo", &(GElf_Shdr){ 0 });
}

/* False if it is damaged, or is C that Go's linker has listed. */
bool rt_go_function(const struct rt_go_table *table, uint32_t index, struct rt_go_function *out);
bool rt_go_function_at(const struct rt_go_table *table, uint64_t address,
		       struct rt_go_function *out);
/* The text that starts at @place among @strings, or "". */
const char *rt_go_string(struct rt_cursor strings, uint64_t place);
/* Whether it is the code that a signal handler returns to. */
bool rt_go_is_signal_stub(const char *name);

/* The run before the first. */
struct rt_go_run rt_go_runs(const struct rt_go_table *table, const struct rt_go_function *function,
			    enum rt_go_value which);
bool rt_go_next_run(const struct rt_go_table *table, const struct rt_go_function *function,
		    struct rt_go_run *run);

/* What lies from @place on. */
static inline struct rt_cursor rt_go_from(struct rt_cursor bytes, uint64_t place)
{
	rt_take(&bytes, place);
	return bytes;
}

static inline uint32_t rt_go_u32(struct rt_cursor bytes, uint64_t place)
{
	bytes = rt_go_from(bytes, place);
	return rt_take_uint(&bytes, sizeof(uint32_t));
}
