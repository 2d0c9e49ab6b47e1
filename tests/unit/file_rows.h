/* SPDX-License-Identifier: MIT */
/* An unwind table without its module. */
#pragma once

#include <errno.h>

#include "user/profiler/tables/elf_rows.h"

/* -ENOEXEC, and an empty table, for what is not ELF for this machine. */
static inline int file_rows(struct rt_unwind_table *table, int fd, size_t limit, bool vdso)
{
	struct rt_elf_cfi cfi;
	Elf *elf = rt_elf_begin(fd);
	int err = -ENOEXEC;

	*table = (struct rt_unwind_table){ 0 };
	if (rt_elf_cfi(&cfi, elf, -1, vdso ? RT_VDSO_PATH : ""))
		err = rt_elf_rows(table, elf, &cfi, limit);
	rt_buffer_free(&cfi.debug_frame);
	elf_end(elf);
	return err;
}
