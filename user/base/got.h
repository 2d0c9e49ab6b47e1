/* SPDX-License-Identifier: MIT */
/*
 * Reads and patches the dynamic tables of this process's loaded objects, to intercept calls that
 * LD_PRELOAD does not. Where the kernel refuses a change, nothing changes. errno is left alone.
 */
#pragma once

#include <link.h>
#include <stdbool.h>

struct rt_loaded_object {
	uintptr_t bias;
	const Elf64_Phdr *segments, *end;
};

/* A word that the loader fills with a symbol's address. */
struct rt_got_slot {
	struct rt_loaded_object object;
	uint64_t *word;
	const Elf64_Sym *symbol;
	const char *name;
	bool is_call; /* only the PLT uses it */
	bool is_data; /* a pointer among the object's variables, not in its GOT */
};

/* One without segments, if none holds @address. */
struct rt_loaded_object rt_loaded_at(const void *address);
bool rt_loaded_holds(const struct rt_loaded_object *object, uintptr_t address);
/* What an entry of the dynamic section points to, or NULL. */
void *rt_loaded_table(const struct rt_loaded_object *object, int64_t tag);
/* Atomically, and even if the page is read-only. */
void rt_loaded_write(const struct rt_loaded_object *object, uint64_t *word, uint64_t value);

/* Visits the slots of every object, under the loader's lock. */
void rt_got_walk(void (*visit)(const struct rt_got_slot *slot, void *context), void *context);

struct rt_import {
	const char *name; /* NULL ends a list */
	void *replacement;
};

/*
 * Points the program's calls of these functions at their replacements, for good, in the objects
 * that are loaded now. The calls of the object that this code is in still reach the originals.
 */
void rt_got_replace_imports(const struct rt_import *imports);
