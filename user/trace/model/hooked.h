/* SPDX-License-Identifier: MIT */
/* What the events of allocations and exceptions say, and which sampled blocks are still held. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/cursor.h"
#include "user/base/map.h"
#include "user/base/vector.h"

struct rt_trace;

/* A sample on its way into a profile, in whose rt_stacks its numbers are. */
struct rt_pending {
	int64_t time;
	uint64_t weight, pid, tid;
	uint64_t root; /* its outermost frame, which may be a marker */
	uint32_t stack, thread_name, tag;
	uint32_t line;	/* the function, with its line, that was running + 1; or 0 */
	uint32_t block; /* of an allocation, in its heap */
	float variance; /* of @weight, as an estimate of the bytes that were not sampled too */
};

struct rt_held_block {
	struct rt_pending sample; /* of no weight once it is freed */
	uint32_t heap, generation;
};

/* Zeroed at first. */
struct rt_held {
	bool wanted;		/* a sample has been offered */
	uint64_t untracked;	/* bytes whose frees could not be seen, and that are left out */
	rt_map(uint32_t) heaps; /* the generation of each: how often it has begun anew */
	rt_map(struct rt_held_block) blocks;
	rt_vector(struct rt_pending) left; /* once the events have ended */
	size_t given;
};

/* Weighs an @allocation, or else a throw. False if it is malformed. Its @type is in UTF-16. */
bool rt_hooked_read(struct rt_pending *sample, struct rt_cursor *type, bool allocation,
		    const struct nt_read_event *event, unsigned pointer_size);

/* Keeps @sample until its block of @event's heap is freed. */
int rt_held_add(struct rt_trace *trace, const struct nt_read_event *event,
		const struct rt_pending *sample);
/* Takes a free or a heap's beginning, which count whichever thread and request they are in. */
void rt_held_release(struct rt_trace *trace, const struct nt_read_event *event);
/* After the last event: the samples that are left, oldest first, then NULL. */
const struct rt_pending *rt_held_next(struct rt_trace *trace);
void rt_held_free(struct rt_held *held);
