/* SPDX-License-Identifier: MIT */
/* Unwind rows from an ELF file. Any thread may call these. */
#pragma once

#include "user/unwind/table.h"

/*
 * At most @limit rows; see rt_unwind_compile(). The file is read, not mapped, and its position
 * stays. 0, -ENOMEM, or -ENOEXEC for what is not ELF for this machine; @table is then empty.
 */
int rt_elf_rows(struct rt_unwind_table *table, int fd, size_t limit);
/* Likewise from the vDSO's bytes. aarch64's has no CFI, so its instructions are read instead. */
int rt_elf_rows_of_image(struct rt_unwind_table *table, const void *image, size_t size,
			 size_t limit);
