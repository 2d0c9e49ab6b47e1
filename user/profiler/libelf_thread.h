/* SPDX-License-Identifier: MIT */
/* Keeps libelf and libdw from ending the process when memory runs out. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdlib.h>

/* glibc's malloc() gives a thread the block that it has just freed, whatever others do. */
static inline bool rt_has_spare_block(void)
{
	void *volatile block = malloc(16);
	bool had = block;

	free(block);
	return had;
}

/*
 * Before a thread opens an ELF file; false if memory ran out. libelf and libdw keep their errors in
 * small thread-local blocks. The loader allocates those at their first use, and ends the process if
 * it cannot.
 */
static inline bool rt_libelf_prepare(void)
{
	if (!rt_has_spare_block())
		return false;
	elf_errno();
	if (!rt_has_spare_block())
		return false;
	dwarf_errno();
	return elf_version(EV_CURRENT) != EV_NONE;
}
