/* SPDX-License-Identifier: MIT */
/* A module's functions by their offset in its file, and the sources that fill such a table. */
#pragma once

#include "nettrace/buffer.h"

struct rt_symbol {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* its place in the table's names */
};

/* A zeroed one is empty. */
struct rt_symbols {
	struct nt_buffer entries;
	struct nt_buffer names;
};

/* A symbol of size 0 names nothing, but ends the one before it. */
void rt_symbols_add(struct rt_symbols *symbols, uint64_t start, uint64_t size, const char *name);
/* Sorts, keeps the plainest name of each address, and ends each symbol before the next. */
void rt_symbols_finish(struct rt_symbols *symbols);
const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t offset);
void rt_symbols_free(struct rt_symbols *symbols);

static inline const char *rt_symbol_name(const struct rt_symbols *symbols,
					 const struct rt_symbol *symbol)
{
	return (const char *)symbols->names.data + symbol->name;
}

/* Returns @name, or its demangled form, without parameters, in @spare. */
const char *rt_symbol_demangle(const char *name, struct nt_buffer *spare);

/*
 * A source that is damaged or unreadable adds what it can. The debug file of the module at @path
 * is looked for under @root, unless that is -1, and then under ours.
 */
void rt_symbols_add_elf(struct rt_symbols *symbols, int fd, int root, const char *path);
/* The kernel's offsets are its addresses. @proc is the folder with kallsyms and modules. */
void rt_symbols_add_kernel(struct rt_symbols *symbols, const char *proc);
/* Differs when one of the kernel's modules has been loaded or unloaded. */
uint64_t rt_symbols_kernel_version(const char *proc);
