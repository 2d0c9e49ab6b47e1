/* SPDX-License-Identifier: MIT */
/*
 * Finds the ELF file behind code that is not plainly mapped from one: a library inside an archive,
 * one that is deleted or was unpacked into memory, and text that was moved to huge pages. Each has
 * its ELF header mapped a little below it.
 */
#pragma once

#include "user/profiler/processes/mappings.h"

struct rt_area;

/* For one process at one time. Set the first two and leave the rest zero. */
struct rt_placer {
	struct rt_modules *modules;
	pid_t tid;
	bool started;
	int memory;
	rt_vector(struct rt_area) areas;
};

/* Whether @mapping, as the kernel told of it, is not the code of its module but may be another's.
 */
bool rt_is_misplaced(const struct rt_mapping *mapping);
/* Gives the part of @region that is an ELF file's code, with a reference to its module. */
bool rt_place(struct rt_placer *placer, const struct rt_region *region, struct rt_mapping *placed);
void rt_placer_free(struct rt_placer *placer);

/* What a mapping that was placed in @region has as its @area. */
uint64_t rt_region_area(const struct rt_region *region);
