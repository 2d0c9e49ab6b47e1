// SPDX-License-Identifier: MIT
#include "user/trace/model/hooked.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "user/protocol/records/hooks.h"
#include "user/trace/model/trace.h"

struct key {
	uint64_t pid, origin;
	uint64_t block; /* 0 for the heap itself */
};

struct block {
	struct rt_pending sample; /* of no weight once it is freed */
	uint32_t heap, era;	  /* a heap's value counts its beginnings */
};

enum rt_hooked_kind rt_hooked_kind(const struct nt_read_schema *schema)
{
	if (!strcmp(schema->provider, RT_PROVIDER_EXCEPTIONS))
		return !strcmp(schema->name, "Throw") || !strcmp(schema->name, "Rethrow")
			       ? RT_HOOKED_THROW
			       : RT_NOT_HOOKED;
	if (strcmp(schema->provider, RT_PROVIDER_ALLOCATIONS) != 0)
		return RT_NOT_HOOKED;
	return !strcmp(schema->name, "Alloc")	? RT_HOOKED_ALLOC
	       : !strcmp(schema->name, "Free")	? RT_HOOKED_FREE
	       : !strcmp(schema->name, "Begin") ? RT_HOOKED_BEGIN
						: RT_NOT_HOOKED;
}

/* An Alloc and a Free start alike. */
static uint32_t take_block(struct rt_cursor *in)
{
	rt_take(in, sizeof(uint64_t));
	return rt_take_uint(in, sizeof(uint32_t));
}

bool rt_hooked_read(struct rt_hooked *hooked, enum rt_hooked_kind kind,
		    const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	hooked->weight = 1;
	if (kind == RT_HOOKED_ALLOC) {
		uint64_t size;

		hooked->block = take_block(&in);
		size = rt_take_uint(&in, sizeof(uint64_t));
		hooked->weight = rt_take_uint(&in, sizeof(uint64_t));
		/* The weight is the size over its chance, so this is Horvitz and Thompson's term.
		 */
		hooked->variance = (double)hooked->weight *
				   (double)(hooked->weight - MIN(size, hooked->weight));
	}
	hooked->type = rt_take_utf16(&in);
	return !in.failed && hooked->weight;
}

static struct key key_of(struct rt_trace *trace, const struct nt_read_event *event, uint32_t block)
{
	return (struct key){ rt_trace_pid(trace, event->thread->pid), event->schema->keywords,
			     block };
}

static uint32_t *era_of(const struct rt_held *held, uint32_t heap)
{
	return rt_dict_value(&held->heaps, heap);
}

/* A number that is in use again belongs to the newer block; the older one's free was lost. */
int rt_held_add(struct rt_trace *trace, const struct nt_read_event *event, uint32_t block,
		const struct rt_pending *sample)
{
	struct rt_held *held = &trace->held;
	struct key key = key_of(trace, event, 0);
	int heap, index;

	held->wanted = true;
	held->heaps.value_size = sizeof(uint32_t);
	held->blocks.value_size = sizeof(struct block);
	if (block == RT_UNTRACKED) {
		held->untracked += sample->weight;
		return 0;
	}
	heap = rt_dict_intern(&held->heaps, &key, sizeof(key));
	key.block = block;
	index = heap < 0 ? heap : rt_trace_intern(&held->blocks, &key, sizeof(key));
	if (index < 0)
		return index;
	*(struct block *)rt_dict_value(&held->blocks, index) =
		(struct block){ *sample, heap, *era_of(held, heap) };
	return 0;
}

void rt_held_release(struct rt_trace *trace, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	struct rt_held *held = &trace->held;
	bool one = trace->hooked == RT_HOOKED_FREE;
	struct key key = key_of(trace, event, one ? take_block(&in) : 0);
	int index = rt_dict_find(one ? &held->blocks : &held->heaps, &key, sizeof(key));

	if (index >= 0 && one)
		((struct block *)rt_dict_value(&held->blocks, index))->sample.weight = 0;
	else if (index >= 0)
		++*era_of(held, index);
}

static int older_first(const void *left, const void *right)
{
	const struct rt_pending *a = left, *b = right;

	return RT_ORDER(a->time, b->time);
}

static void gather(struct rt_held *held)
{
	const size_t size = sizeof(struct rt_pending);

	for (uint32_t i = 0; i < held->blocks.count; i++) {
		const struct block *block = rt_dict_value(&held->blocks, i);

		if (block->sample.weight && block->era == *era_of(held, block->heap))
			rt_put(&held->left, &block->sample, size);
	}
	if (held->left.size)
		qsort(held->left.data, held->left.size / size, size, older_first);
	rt_dict_free(&held->blocks);
}

const struct rt_pending *rt_held_next(struct rt_trace *trace)
{
	struct rt_held *held = &trace->held;

	if (held->blocks.count)
		gather(held);
	if (held->left.failed)
		trace->error = -ENOMEM;
	if (held->given == held->left.size / sizeof(struct rt_pending))
		return NULL;
	return (struct rt_pending *)held->left.data + held->given++;
}

void rt_held_free(struct rt_held *held)
{
	rt_dict_free(&held->heaps);
	rt_dict_free(&held->blocks);
	rt_dict_free(&held->stacks);
	rt_buffer_free(&held->left);
}
