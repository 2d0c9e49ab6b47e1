/* SPDX-License-Identifier: MIT */
/*
 * A source of names: ELF, kallsyms, a perf map. It fills a store of symbols, either once for a file
 * or as time passes for a process, and tells what a symbol stands for. symbolizer.c lists them all.
 * DWARF's has no symbols: it only finds whether rows/lines.c can get lines for a file.
 */
#pragma once

#include "user/base/frame.h"
#include "user/base/symbols.h"

struct rt_module;
struct rt_process;

/* What a provider keeps for one file or process starts with this. The rest starts as zeros. */
struct rt_symbol_set {
	struct rt_symbols symbols;
	const struct rt_symbol_provider *provider;
	struct rt_symbol_set *next;
};

/* It has one of @load and @update. */
struct rt_symbol_provider {
	enum rt_frame_kind kind; /* of the modules that it is asked about */
	size_t size;		 /* of its set */
	/* Symbols by offset in the file. Runs once, on the loader's thread, and may be slow. */
	void (*load)(struct rt_symbol_set *set, const struct rt_module *module);
	/*
	 * Symbols by address, as of @time. Runs on the flusher's thread before each stack that
	 * needs it, so it does a bounded amount, and returns false if the stack should wait for
	 * more.
	 */
	bool (*update)(struct rt_symbol_set *set, const struct rt_process *process, uint64_t time);
	/* Sets the locations of the symbol with @name, which holds @address. False if it cannot. */
	bool (*describe)(const struct rt_symbol_set *set, uint64_t name, uint64_t address,
			 struct rt_frame *frame);
	/* Frees what it has added to the set, apart from the store. May be NULL. */
	void (*free)(struct rt_symbol_set *set);
};

extern const struct rt_symbol_provider rt_elf_provider, rt_dwarf_provider, rt_kernel_provider,
	rt_perf_map_provider;
