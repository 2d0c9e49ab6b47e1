/* SPDX-License-Identifier: MIT */
/*
 * Follows the programs' generated code, and names a function or a line when a stack first has it.
 * Changes, and the addresses in events' stacks, wait until the profiler's stream has come to their
 * time; so all is written in time order, in that stream.
 */
#pragma once

#include "user/base/map.h"
#include "user/session/sources/clr_rows.h"

typedef rt_map(uint64_t) rt_earliest_times;

struct rt_jit; /* one ring set's */

struct rt_jit_event {
	uint64_t time, number;
	struct rt_jit *jit;
	struct rt_code_change *change; /* or NULL, for an address that needs its name */
	uint64_t address;
	uint32_t tid;
};

/* A session's. Zeroed at first. */
struct rt_jits {
	struct rt_jit *first;
	rt_vector(struct rt_jit_event) queue; /* a priority queue, by time */
	uint64_t queued;		      /* ever */
	struct nt_writer *writer;
	int stream; /* these two are the caller's to set before any stack is given */
};

/* Takes a piece of @pid's changes, making *@jit if it is NULL. False if something was lost. */
bool rt_jit_take(struct rt_jits *jits, struct rt_jit **jit, uint32_t pid, uint64_t late,
		 const void *piece, size_t size);
/* Says that its functions' files are their modules. Takes NULL too. */
void rt_jit_has_modules(struct rt_jit *jit);
/* These three do nothing for NULL. An event's stack comes after the pass's changes. */
void rt_jit_begin_pass(struct rt_jit *jit, uint64_t end);
void rt_jit_need(struct rt_jits *jits, struct rt_jit *jit, const struct nt_event *event,
		 uint64_t time);
/* Its ring set has ended, in the last pass. */
void rt_jit_end(struct rt_jit *jit);

/* @until, or the earlier time up to which all changes have come. */
uint64_t rt_jits_known(const struct rt_jits *jits, uint64_t until);
/* Before each event of the profiler's. */
void rt_jits_name(struct rt_jits *jits, const struct nt_event *event);
/* After its drain. */
void rt_jits_advance(struct rt_jits *jits, uint64_t time);
/* Before a boundary. */
void rt_jits_forget(struct rt_jits *jits, uint64_t time);
/* Sets each *@jit that has not ended to NULL. */
void rt_jits_free(struct rt_jits *jits);

/* Rings are drained one by one, so @key may have been noted in @table at a later time. */
static inline bool rt_is_earliest(rt_earliest_times *table, const uint64_t *key, size_t size,
				  uint64_t time)
{
	uint64_t *earliest = rt_map_put(table, key, size);

	if (!earliest || (*earliest && *earliest <= time))
		return false;
	*earliest = time;
	return true;
}
