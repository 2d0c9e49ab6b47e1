/* SPDX-License-Identifier: MIT */
/*
 * The one store of names by address, in the program, the profiler and the reader. Its symbols never
 * overlap. It shows one moment: changes are made in time order, between the stacks that it names,
 * and a new symbol takes its addresses from whatever had them.
 */
#pragma once

#include "user/base/vector.h"

/* A function, a line or a mapped file. Whoever fills the store gives @name its meaning. */
struct rt_symbol {
	uint64_t start, end;
	union {
		uint64_t name;
		void *data;
	};
};

typedef rt_vector(struct rt_symbol) rt_symbol_list;

/* A zeroed one is empty. Pointers to its symbols hold until it changes. */
struct rt_symbols {
	rt_vector(rt_symbol_list) pages; /* in address order, and none is empty */
	size_t count;
};

#define rt_symbols_each(symbol, symbols)                                           \
	for (const struct rt_symbol *symbol = rt_symbols_next(symbols, 0); symbol; \
	     symbol = rt_symbols_next(symbols, symbol->end))

/* The first symbol that ends above @address, or NULL. */
const struct rt_symbol *rt_symbols_next(const struct rt_symbols *symbols, uint64_t address);
/* The symbol that holds @address, or NULL. */
const struct rt_symbol *rt_symbols_find(const struct rt_symbols *symbols, uint64_t address);

/* These return 0 or -ENOMEM. A symbol that lies partly in the range keeps the rest. */
int rt_symbols_set(struct rt_symbols *symbols, struct rt_symbol symbol);
int rt_symbols_clear(struct rt_symbols *symbols, uint64_t start, uint64_t end);
/* Fills an empty store, without a copy, with a list that is in order and has no overlap. */
void rt_symbols_adopt(struct rt_symbols *symbols, rt_symbol_list *list);
void rt_symbols_free(struct rt_symbols *symbols);
