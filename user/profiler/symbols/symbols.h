/* SPDX-License-Identifier: MIT */
/* A module's functions by their offset in its file, and the sources that fill such a table. */
#pragma once

#include <sys/stat.h>

#include "user/base/buffer.h"
#include "user/base/frame.h"
#include "user/profiler/symbols/demangle/demangle.h"

struct rt_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* its place in the table's names, or in its file */
};

/* A zeroed one is empty. */
struct rt_symbols {
	struct rt_buffer entries;
	struct rt_buffer names;
	/* A large string table is left in its file, as few of its names are ever needed. */
	struct {
		uint64_t offset, size; /* zeros if there is none */
		int fd;
		struct timespec modified;
	} file;
};

/* A symbol of size 0 names nothing, but ends the one before it. */
void rt_symbols_add(struct rt_symbols *symbols, uint64_t start, uint64_t size, const char *name);
/* False if the table has a file already, or cannot keep a descriptor of this one. */
bool rt_symbols_use_file(struct rt_symbols *symbols, int fd, uint64_t offset, uint64_t size);
/* @name is an offset in that string table. */
void rt_symbols_add_in_file(struct rt_symbols *symbols, uint64_t start, uint64_t size,
			    uint32_t name);
/* Sorts, keeps the plainest name of each address, and ends each symbol before the next. */
void rt_symbols_finish(struct rt_symbols *symbols);
const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t offset);
/* The offsets around @offset that lie in no function but its own, if it has one. */
void rt_symbols_stretch(const struct rt_symbols *symbols, uint64_t offset, uint64_t *start,
			uint64_t *end);
void rt_symbols_free(struct rt_symbols *symbols);

/* Takes a symbol's @name. The result may lie in @spare; it is empty if the file has changed. */
const char *rt_symbols_name(const struct rt_symbols *symbols, uint32_t name,
			    char spare[RT_SYMBOL_NAME_SIZE]);

/*
 * A source that is damaged or unreadable adds what it can. The debug file of the module at @path
 * is looked for under @root, unless that is -1, and then under ours.
 */
void rt_symbols_add_elf(struct rt_symbols *symbols, int fd, int root, const char *path);
/* The kernel's offsets are its addresses. @proc is the folder with kallsyms and modules. */
void rt_symbols_add_kernel(struct rt_symbols *symbols, const char *proc);
/* Differs when one of the kernel's modules has been loaded or unloaded. */
uint64_t rt_symbols_kernel_version(const char *proc);
