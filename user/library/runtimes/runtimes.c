// SPDX-License-Identifier: MIT
#include "user/library/runtimes/runtimes.h"

#include <unistd.h>

#include "ring/clock.h"

#define SLICE (5 * RT_MS)

_Static_assert(sizeof(struct rt_runtime_head) <= RING_SPARE_NOTE, "a bare head must always fit");

bool rt_runtime_send(unsigned slot, uint64_t time, struct rt_runtime_head head, const void *data,
		     size_t size)
{
	struct iovec pieces[] = { { &head, sizeof(head) }, { (void *)data, size } };
	struct ring_message message = {
		.stamp = time | RING_STAMP_NS,
		.tid = RT_TID_RUNTIME | (head.kind == RT_RUNTIME_CODE ? 0 : gettid()),
		.size = sizeof(head) + size,
		.pieces = pieces,
		.count = size ? 2 : 1,
	};

	return ring_spare_append(&rt_writers[slot], RT_RUNTIME_SCHEMA, &message);
}

/* The bell may be unmapped meanwhile, which only ends the sleep. */
void rt_runtime_await_room(unsigned slot, struct rt_caller *caller)
{
	rt_caller_sleep(caller, ring_spare_bell(&rt_writers[slot]), SLICE);
}
