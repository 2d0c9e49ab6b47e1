/* SPDX-License-Identifier: MIT */
/* The set of a provider that reads all of a file's functions at once, in any order. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "user/profiler/symbols/provider.h"

#define RT_MAX_COPIED_NAMES (1 << 20) /* in bytes; more stay in their file */
#define RT_STUB_SUFFIX "@plt"
/* May be set in the name of a symbol just added. It then gives way to one whose size is known. */
#define RT_SIZE_GUESSED (1ull << 60)

/* A zeroed one is empty. A symbol's name is its place in @names, or in the file. */
struct rt_symtab {
	struct rt_symbol_set set;
	rt_symbol_list added; /* until it is finished */
	struct rt_buffer names;
	/* A large string table is left in its file, as few of its names are ever needed. */
	struct {
		uint64_t offset, size; /* zeros if there is none */
		int fd;
		struct timespec modified;
	} file;
	char module[NAME_MAX + 1]; /* for the names that are made up */
};

/* A symbol of size 0 names nothing, but ends the one before it. NULL if none was added. */
struct rt_symbol *rt_symtab_add(struct rt_symtab *symtab, uint64_t start, uint64_t size,
				const char *name);
/* False if the table has a file already, or cannot keep a descriptor of this one. */
bool rt_symtab_use_file(struct rt_symtab *symtab, int fd, uint64_t offset, uint64_t size);
/* @name is an offset in that string table. */
struct rt_symbol *rt_symtab_add_in_file(struct rt_symtab *symtab, uint64_t start, uint64_t size,
					uint32_t name);
/* A function that gives way to any other, and is called "module+0xstart". */
void rt_symtab_add_nameless(struct rt_symtab *symtab, uint64_t start, uint64_t size);
/* A stub of the PLT, which is named for the function at @target. */
void rt_symtab_add_stub(struct rt_symtab *symtab, uint64_t start, uint64_t size, uint64_t target);
/* Fills the store. It keeps an address's plainest name, and ends each symbol before the next. */
void rt_symtab_finish(struct rt_symtab *symtab);

/* The provider's describe(), which fails if the file has changed, and its free(). */
bool rt_symtab_describe(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
			struct rt_frame *frame);
void rt_symtab_free(struct rt_symbol_set *set);

/*
 * A source that is damaged or unreadable adds what it can. The debug file of the module at @path
 * is looked for under @root, unless that is -1, and then under ours.
 */
void rt_symtab_add_elf(struct rt_symtab *symtab, int fd, int root, const char *path);
/* The .symtab of a debug file alone, whose addresses are @bias more than offsets in its module. */
void rt_symtab_add_debug(struct rt_symtab *symtab, int fd, uint64_t bias);
/* The kernel's offsets are its addresses. @proc is the folder with kallsyms and modules. */
void rt_symtab_add_kernel(struct rt_symtab *symtab, const char *proc);
/* Differs when one of the kernel's modules has been loaded or unloaded. */
uint64_t rt_kernel_modules_version(const char *proc);
