/* SPDX-License-Identifier: MIT */
/* Unwind rows from an ELF file. Any thread may call. */
#pragma once

#include "user/profiler/symbols/elf_file.h"
#include "user/unwind/table.h"

/*
 * Fills @input, which points into @elf. False if that is NULL or for another machine; it then has
 * only the segments. aarch64's @vdso may have no CFI, so there its instructions are read as well.
 */
bool rt_elf_cfi(struct rt_unwind_input *input, Elf *elf, bool vdso);
/* As rt_unwind_compile(), with what only the code can tell. */
int rt_elf_rows(struct rt_unwind_table *table, Elf *elf, const struct rt_unwind_input *input,
		size_t limit);
