// SPDX-License-Identifier: MIT
#include "user/trace/model/hooked.h"

#include <sys/param.h>

#include "nettrace/clr.h"
#include "user/protocol/records/hooks.h"
#include "user/trace/model/trace.h"

struct key {
	uint64_t pid, origin;
	uint64_t block; /* 0 for the heap itself */
};

/* An Alloc and a Free start alike. */
static uint32_t take_block(struct rt_cursor *in)
{
	rt_take(in, sizeof(uint64_t));
	return rt_take_uint(in, sizeof(uint32_t));
}

bool rt_hooked_read(struct rt_pending *sample, struct rt_cursor *type, bool allocation,
		    const struct nt_read_event *event, unsigned pointer_size)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	sample->weight = 1;
	if (allocation && !strcmp(event->schema->provider, NT_PROVIDER_CLR)) {
		/* One object stands for all that was allocated since the tick before. */
		rt_take(&in, 10); /* the amount in 32 bits, the kind of heap, and the runtime */
		sample->block = RT_UNTRACKED;
		sample->weight = rt_take_uint(&in, sizeof(uint64_t));
		sample->variance = (float)sample->weight * (float)sample->weight;
		rt_take(&in, pointer_size); /* the type's id */
	} else if (allocation) {
		uint64_t size;

		sample->block = take_block(&in);
		size = rt_take_uint(&in, sizeof(uint64_t));
		sample->weight = rt_take_uint(&in, sizeof(uint64_t));
		/* The weight is the size over its chance, so this is the Horvitz-Thompson term. */
		sample->variance =
			(float)sample->weight * (float)(sample->weight - MIN(size, sample->weight));
	}
	*type = rt_take_utf16(&in);
	return !in.failed && sample->weight;
}

static struct key key_of(struct rt_trace *trace, const struct nt_read_event *event, uint32_t block)
{
	return (struct key){ rt_trace_pid(trace, event->thread->pid), event->schema->keywords,
			     block };
}

/* A number that is in use again belongs to the newer block; the older one's free was lost. */
int rt_held_add(struct rt_trace *trace, const struct nt_read_event *event,
		const struct rt_pending *sample)
{
	struct rt_held *held = &trace->held;
	struct key key = key_of(trace, event, 0);
	int heap, index;

	held->wanted = true;
	if (sample->block == RT_UNTRACKED) {
		held->untracked += sample->weight;
		return 0;
	}
	heap = rt_dict_intern(rt_map_dict(&held->heaps), &key, sizeof(key));
	key.block = sample->block;
	index = heap < 0 ? heap : rt_trace_intern(rt_map_dict(&held->blocks), &key, sizeof(key));
	if (index < 0)
		return index;
	*rt_map_at(&held->blocks, index) =
		(struct rt_held_block){ *sample, heap, *rt_map_at(&held->heaps, heap) };
	return 0;
}

void rt_held_release(struct rt_trace *trace, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	struct rt_held *held = &trace->held;
	bool one = trace->role == RT_ROLE_FREE;
	struct key key = key_of(trace, event, one ? take_block(&in) : 0);
	int index = rt_dict_find(one ? &held->blocks.dict : &held->heaps.dict, &key, sizeof(key));

	if (index >= 0 && one)
		rt_map_at(&held->blocks, index)->sample.weight = 0;
	else if (index >= 0)
		++*rt_map_at(&held->heaps, index);
}

static int older_first(const void *left, const void *right)
{
	const struct rt_pending *a = left, *b = right;

	return RT_ORDER(a->time, b->time);
}

const struct rt_pending *rt_held_next(struct rt_trace *trace)
{
	struct rt_held *held = &trace->held;

	rt_map_each(block, &held->blocks)
		if (block->sample.weight &&
		    block->generation == *rt_map_at(&held->heaps, block->heap) &&
		    !rt_push(&held->left, block->sample))
			trace->error = -ENOMEM;
	if (held->blocks.dict.count)
		rt_sort(&held->left, older_first);
	rt_dict_free(&held->blocks.dict);
	return held->given < rt_count(&held->left) ? &held->left.items[held->given++] : NULL;
}

void rt_held_free(struct rt_held *held)
{
	rt_dict_free(&held->heaps.dict);
	rt_dict_free(&held->blocks.dict);
	rt_vector_free(&held->left);
}
