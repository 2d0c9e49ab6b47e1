/* SPDX-License-Identifier: MIT */
/* A symbol table without its module. */
#pragma once

#include "user/profiler/symbols/symtab.h"

static inline const char *name_at(const struct rt_symtab *symtab, uint64_t offset)
{
	const struct rt_symbol *symbol = rt_symbols_find(&symtab->set.symbols, offset);
	static struct rt_frame frame;

	return symbol && rt_symtab_describe(&symtab->set, symbol->name, offset, &frame)
		       ? rt_frame_function(&frame)
		       : "";
}

static inline void free_symtab(struct rt_symtab *symtab)
{
	rt_symtab_free(&symtab->set);
	rt_symbols_free(&symtab->set.symbols);
}
