/* SPDX-License-Identifier: MIT */
/*
 * Gets the lines and inlined calls of each address from the resolver, and writes them as they come,
 * behind the stacks that have it. The rows are kept, so that a later segment has them at once.
 */
#pragma once

#include "user/base/map.h"
#include "user/profiler/processes/process.h"
#include "user/protocol/profiler.h"
#include "user/protocol/resolver.h"

struct rt_kept_row {
	uint32_t place;	  /* of its payload's size in @payloads; 0 until the resolver answers */
	uint32_t segment; /* that it was last written in, from 1 */
};

struct rt_wanted_line {
	struct rt_module *module; /* a reference */
	uint64_t offset;
};

/* Set up by rt_lines_open(). */
struct rt_lines {
	const struct rt_profiler_config *config;
	struct rt_resolver resolver;
	struct rt_row_target target;		 /* the latest to need a line */
	rt_map(struct rt_kept_row) kept;	 /* by table, and offset or id */
	struct rt_buffer payloads;		 /* each behind its kind and its size */
	rt_vector(struct rt_wanted_line) wanted; /* in the order of need, with those being asked */
	struct rt_module *asked;		 /* or NULL */
	uint32_t segment;
	uid_t user;	     /* that the resolver runs as */
	bool answered;	     /* it has, since it was started */
	uint64_t used;	     /* when it was last asked */
	uint64_t not_before; /* of the next request, unless a segment ends */
};

void rt_lines_open(struct rt_lines *lines, const struct rt_profiler_config *config);
void rt_lines_close(struct rt_lines *lines);

/* The key of the line table of a module that is loaded, or 0 if it gets none. */
uint64_t rt_lines_table(const struct rt_lines *lines, const struct rt_module *module);
/* Sees to it that this segment gets the frame at @offset of a module that has a table. */
void rt_lines_need(struct rt_lines *lines, const struct rt_row_target *target,
		   struct rt_module *module, uint64_t offset);
/* Writes what has come, and asks for more. It never waits. Returns whether nothing is left. */
bool rt_lines_advance(struct rt_lines *lines, bool hurry);
/* At the end: waits for the rest, for @timeout at most. */
void rt_lines_finish(struct rt_lines *lines, uint64_t timeout);
