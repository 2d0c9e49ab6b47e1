/* SPDX-License-Identifier: MIT */
/* Finds the stubs through which an ELF file calls others, as ld, gold, lld and mold make them. */
#pragma once

#include "user/profiler/symbols/elf_file.h"

struct rt_plt_stub {
	uint64_t address, size; /* the size is at most that, and ends at the next */
	const char *target;	/* or "" if it goes where @resolver says */
	uint64_t resolver;	/* the address of an indirect function */
};

/* Visits those of a section in the order of their addresses. */
typedef void rt_stub_fn(void *context, const struct rt_plt_stub *stub);
void rt_plt_stubs(Elf *elf, rt_stub_fn *visit, void *context);
