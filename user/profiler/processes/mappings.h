/* SPDX-License-Identifier: MIT */
/* The executable mappings of one address space, in address order. */
#pragma once

#include "user/base/dict.h"
#include "user/profiler/processes/modules.h"

struct rt_mapping {
	uint64_t start, end, offset;
	struct rt_module *module;
	uint64_t area; /* if placement.c has found it, which of the kernel's it lies in; or 0 */
	uint64_t id;   /* in the trace; 0 until it is written */
	struct rt_dict written; /* the symbols that the trace has for it */
};

/* A zeroed one is empty. */
typedef rt_vector(struct rt_mapping) rt_mappings;

/*
 * Replaces whatever else was in the range, as mmap() does, and says whether there was any. Takes
 * its own reference to the module.
 */
bool rt_mappings_put(rt_mappings *mappings, const struct rt_mapping *fresh);

static inline bool rt_mappings_add(rt_mappings *mappings, uint64_t start, uint64_t end,
				   uint64_t offset, struct rt_module *module)
{
	return rt_mappings_put(mappings,
			       &(struct rt_mapping){ start, end, offset, .module = module });
}

/* The result holds until the next addition. */
struct rt_mapping *rt_mappings_find(const rt_mappings *mappings, uint64_t address);
/* The first in the range that has an ELF file, or NULL. */
struct rt_mapping *rt_mappings_find_elf(const rt_mappings *mappings, uint64_t start, uint64_t end);
/* Whether some of the range has @module, or anything if that is NULL. */
bool rt_mappings_have(const rt_mappings *mappings, uint64_t start, uint64_t end,
		      const struct rt_module *module);
/* Removes those of which @seen has no part. */
void rt_mappings_retain(rt_mappings *mappings, const rt_mappings *seen);
/* They and their symbols count as unwritten again. */
void rt_mappings_forget(rt_mappings *mappings);
void rt_mappings_free(rt_mappings *mappings);
