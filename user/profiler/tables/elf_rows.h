/* SPDX-License-Identifier: MIT */
/* Unwind rows from an ELF file. Any thread may call. */
#pragma once

#include "user/profiler/runtimes/go/table.h"
#include "user/profiler/symbols/elf_file.h"
#include "user/unwind/table.h"

#define RT_VDSO_PATH "[vdso]"

struct rt_elf_cfi {
	struct rt_unwind_input input; /* it points into the file, and into: */
	struct rt_buffer debug_frame; /* for the caller to free */
	struct rt_go_table go;
};

/*
 * False if @elf is NULL or for another machine; @cfi then has only the segments. @root and @path
 * are for rt_elf_open_debug(). aarch64's RT_VDSO_PATH may have no CFI, so its code is read too.
 */
bool rt_elf_cfi(struct rt_elf_cfi *cfi, Elf *elf, int root, const char *path);
/* As rt_unwind_compile(), with what only the code can tell. */
int rt_elf_rows(struct rt_unwind_table *table, Elf *elf, const struct rt_elf_cfi *cfi,
		size_t limit);
