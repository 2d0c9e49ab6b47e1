/* SPDX-License-Identifier: MIT */
/* An event's stack, from its record to the profiler, which names it. */
#pragma once

#include "bpf/sample.h"
#include "ring/drain.h"
#include "user/base/cursor.h"
#include "user/protocol/records/stack.h"
#include "user/session/sources/profile_source.h"

/* One process's. Zeroed at first. */
struct rt_event_stacks {
	struct rt_profile_source *profile;
	uint64_t not_before;
	rt_earliest_times seen, named; /* of this pass's stacks and addresses */
	struct rt_jit *jit;	       /* NULL until the process reports generated code */
	struct rt_sample *sample;      /* holds the last stack that was taken */
};

void rt_event_stacks_begin_pass(struct rt_event_stacks *stacks, struct rt_profile_source *profile,
				const struct ring_span *span);
/* Moves the stack from the start of @event's payload to its place. False if none is there. */
bool rt_event_stacks_take(struct rt_event_stacks *stacks, struct nt_event *event);
/* Has the stack that was just taken named, ahead of its event. */
void rt_event_stacks_name(struct rt_event_stacks *stacks, const struct nt_event *event);
/* Passes on the description of an interpreted function, which later stacks will have. */
void rt_event_stacks_describe(struct rt_event_stacks *stacks, uint32_t pid, struct rt_cursor in);
void rt_event_stacks_free(struct rt_event_stacks *stacks);
