/* SPDX-License-Identifier: MIT */
/* The ELF files that a trace's stacks run through, what it lacks of each, and what is found. */
#pragma once

#include "user/trace/model/trace.h"

/* Offsets in an ELF file, in order and each once. */
typedef rt_vector(uint64_t) cli_offsets;

struct cli_module {
	const char *path, *build_id; /* the second may be "" */
	uint64_t bias;
	cli_offsets offsets, unnamed;
	bool lacks_lines, has_lines;
	struct rt_dict bare; /* offsets with a line but no function, as for want of split DWARF */
	rt_map(uint64_t) names; /* without a build id: a hash of the name that each offset has */

	struct rt_symbols functions; /* those found; their data is a name, a NUL and parameters */
	rt_vector(char *) texts;     /* that data, to free */
	uint64_t table;		     /* the key of its new line table, or 0 */
	struct rt_buffer rows;	     /* of that table: each a u8 id, a u16 size and a payload */
};

/* One mapping of a module, in one process. */
struct cli_use {
	struct cli_module *module;
	cli_offsets unnamed;
};

/* A zeroed one is empty. */
struct cli_modules {
	rt_map(struct cli_module *) all; /* by build id and path */
	rt_map(struct cli_use) uses;
};

static inline uint64_t cli_name_hash(const char *name)
{
	return rt_hash(name, strlen(name), 0);
}

/* By a pass of its own over the inputs of @trace, which is unread. Returns an exit status. */
int cli_modules_survey(struct cli_modules *modules, const struct rt_trace *trace);
/* That of the mapping which holds @address now, or NULL if no stack ran through it. */
const struct cli_use *cli_modules_use(struct cli_modules *modules, const struct rt_input *input,
				      uint64_t pid, uint64_t address);
void cli_modules_free(struct cli_modules *modules);
