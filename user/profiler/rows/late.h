/* SPDX-License-Identifier: MIT */
/*
 * Names generated code after its samples were written, as some runtimes write their map only as
 * they exit, or through a large buffer. The names go into a line table (nettrace/lines.h), which
 * readers apply to the whole segment, and into symbols, whose time stock tools ignore.
 */
#pragma once

#include "user/base/map.h"

struct rt_mapping;
struct rt_process;
struct rt_row_target;

struct rt_late_mapping {
	uint64_t start, end, offset;
	uint64_t table;
	uint32_t functions; /* how many the table has */
};

struct rt_late_address {
	uint64_t mapping, address;
	uint64_t time; /* of its first sample */
};

/* Of one process, since the last boundary. A zeroed one is empty. */
struct rt_late {
	rt_map(struct rt_late_mapping) mappings;  /* by id */
	rt_map(struct rt_late_address) addresses; /* by their first two fields */
	uint64_t entries; /* of the process's files, when these were last looked up */
};

/* For an @address of generated code that has no name now. */
void rt_late_note(const struct rt_row_target *target, struct rt_process *process,
		  const struct rt_mapping *mapping, uint64_t address);
/* Writes the names that have come. All samples up to @time have been written. */
void rt_late_write(const struct rt_row_target *target, struct rt_process *process, uint64_t time);
void rt_late_free(struct rt_late *late);
