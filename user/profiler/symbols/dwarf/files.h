/* SPDX-License-Identifier: MIT */
/* Finds the files that one binary's DWARF is spread over: its debug file, dwz's, and split units.
 */
#pragma once

#include "user/profiler/symbols/dwarf/sections.h"
#include "user/protocol/resolver.h"

struct rt_dwarf_files {
	struct rt_debug_file *main;
	Dwarf *dwarf;		       /* of that */
	struct rt_debug_file *package; /* its .dwp, or NULL */
	int root;
	char path[PATH_MAX]; /* of the binary */
};

/* A unit's DIEs, and what their ranges count from. */
struct rt_dwarf_tree {
	Dwarf_Die root;
	bool split;
	uint64_t base;		   /* the skeleton's DW_AT_low_pc */
	struct rt_cursor rnglists; /* of a split unit of DWARF 5 */
};

/*
 * A new descriptor of the file with the DWARF for the ELF file @fd, which is at @path; or -1. It
 * reads only headers, and is the one function here that the recorder calls.
 */
int rt_dwarf_find(int fd, int root, const char *path);
/* Fails as rt_resolver_poll() does. @files keeps the root. */
int rt_dwarf_files_open(struct rt_dwarf_files *files, const struct rt_debug_files *given);
/* Those of the split unit if @unit is a skeleton and that is found; else its own. */
struct rt_dwarf_tree rt_dwarf_tree_of(const struct rt_dwarf_files *files, Dwarf_Die *unit);
/* As dwarf_ranges(), which cannot know a split unit's base. */
ptrdiff_t rt_dwarf_ranges(const struct rt_dwarf_tree *tree, Dwarf_Die *die, ptrdiff_t next,
			  uint64_t *base, uint64_t *start, uint64_t *end);
