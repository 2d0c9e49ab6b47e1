/* SPDX-License-Identifier: MIT */
/* Unwind rows from an ELF file. Any thread may call. */
#pragma once

#include "user/unwind/table.h"

/*
 * At most @limit rows; see rt_unwind_compile(). The file is read, not mapped, and its position
 * stays. 0, -ENOMEM, or -ENOEXEC for what is not ELF for this machine; @table is then empty.
 * aarch64's @vdso may have no CFI, so there its instructions are read as well.
 */
int rt_elf_rows(struct rt_unwind_table *table, int fd, size_t limit, bool vdso);
