// SPDX-License-Identifier: MIT
#include "user/trace/model/pauses.h"

#include <sys/param.h>

#include "nettrace/clr.h"
#include "user/trace/model/trace.h"

#define FOR_GC 1
#define FOR_GC_PREPARATION 6

static int begin(struct rt_pauses *pauses, uint64_t pid, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint32_t reason = rt_take_uint(&in, 4);
	uint64_t key[] = { pid, event->thread->tid };
	bool collects = reason == FOR_GC || reason == FOR_GC_PREPARATION;
	int index = rt_trace_intern(rt_map_dict(&pauses->open), key,
				    collects ? sizeof(pid) : sizeof(key));

	if (index >= 0)
		*rt_map_at(&pauses->open, index) = (struct rt_suspension){ event->time, true };
	return MIN(index, 0);
}

/*
 * The server's collector restarts from any of its threads. Other suspensions, as the runtime's
 * sampler makes, may overlap a collection's, and end on the thread that began them.
 */
int rt_pauses_take(struct rt_pauses *pauses, uint64_t pid, const struct nt_read_event *event)
{
	uint64_t key[] = { pid, event->thread->tid }, length;
	struct rt_suspension *other, *collection;

	if (event->schema->id == NT_CLR_SUSPENDING)
		return begin(pauses, pid, event);
	other = rt_map_find(&pauses->open, key, sizeof(key));
	collection = rt_map_find(&pauses->open, key, sizeof(pid));
	if (other && other->open) {
		other->open = false;
	} else if (collection && collection->open && event->time >= collection->start) {
		length = (uint64_t)event->time - collection->start;
		collection->open = false;
		pauses->count++;
		pauses->total += length;
		pauses->longest = MAX(pauses->longest, length);
	}
	return 0;
}
