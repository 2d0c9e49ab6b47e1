/* SPDX-License-Identifier: MIT */
/*
 * Names a process's addresses, by asking the providers for their module's kind: those of the file
 * first, and then those of the process. Nothing else in the profiler knows a provider.
 */
#pragma once

#include "user/profiler/rows/stack.h"

/* A symbol at its addresses in the process, cut to its mapping. The whole can serve as a key. */
struct rt_match {
	struct rt_symbol symbol;
	const struct rt_symbol_set *set;
};

/* Gives @module its sets. For the loader's thread. */
void rt_symbolizer_load(struct rt_module *module);
/* Asks for the names that @stack needs at @time, and says whether they are all there. */
bool rt_symbolizer_prepare(struct rt_process *process, const struct rt_stack *stack, uint64_t time);
/* For a @mapping whose module is loaded. */
bool rt_symbolizer_find(const struct rt_process *process, const struct rt_mapping *mapping,
			uint64_t address, struct rt_match *match);
void rt_symbol_sets_free(struct rt_symbol_set *first);
