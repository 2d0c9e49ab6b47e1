// SPDX-License-Identifier: MIT
#include "user/trace/model/heaps.h"

#include <errno.h>

#include "nettrace/clr.h"
#include "nettrace/read/values.h"
#include "user/base/cursor.h"

#define ENTRY_COST 100

static int name_type(struct rt_heaps *heaps, uint64_t pid, uint64_t id, struct rt_cursor units)
{
	const char *text = nt_utf16_text(&heaps->text, units);
	int name = text ? rt_dict_intern(&heaps->names, text, heaps->text.size) : -ENOMEM;
	int *type = name < 0 ? NULL : rt_map_put(&heaps->types, (uint64_t[]){ pid, id }, 16);

	if (type)
		*type = name;
	return type ? 0 : -ENOMEM;
}

static int take_types(struct rt_heaps *heaps, uint64_t pid, struct rt_cursor *in)
{
	uint32_t count = rt_take_uint(in, 4);
	int err = 0;

	rt_take(in, 2);
	while (count-- && !in->failed && !err) {
		uint64_t id = rt_take_uint(in, 8);
		struct rt_cursor name;

		rt_take(in, sizeof(struct nt_clr_type) - 8);
		name = rt_take_utf16(in);
		rt_take(in, 8 * rt_take_uint(in, 4));
		if (rt_cursor_left(&name))
			err = name_type(heaps, pid, id, name);
	}
	return err;
}

static int add_object(struct rt_heap_graph *graph, uint64_t id, uint64_t bytes)
{
	struct rt_heap_type *type = rt_map_put(&graph->types, &id, sizeof(id));

	if (!type)
		return -ENOMEM;
	*type = (struct rt_heap_type){ id, type->objects + 1, type->bytes + bytes };
	graph->objects++;
	graph->bytes += bytes;
	return 0;
}

static int take_nodes(struct rt_heap_graph *graph, struct rt_cursor *in, unsigned pointer_size)
{
	uint32_t index = rt_take_uint(in, 4), count = rt_take_uint(in, 4);
	int err = 0;

	rt_take(in, 2);
	while (count-- && !in->failed && !err) {
		uint64_t bytes, type;

		rt_take(in, pointer_size);
		bytes = rt_take_uint(in, 8);
		type = rt_take_uint(in, 8);
		graph->references += rt_take_uint(in, 8);
		err = in->failed ? 0 : add_object(graph, type, bytes);
	}
	graph->skipped |= in->failed || index != graph->batches++;
	return err;
}

static void finish(struct rt_heap *heap, bool ended)
{
	struct rt_heap_graph *next = &heap->next;

	next->whole = ended && next->started && !next->skipped && next->edges == next->references;
	heap->count += next->has_graph;
	if (next->has_graph && (next->whole || !heap->shown.whole)) {
		rt_dict_free(&heap->shown.types.dict);
		heap->shown = *next;
	} else {
		rt_dict_free(&next->types.dict);
	}
	*next = (struct rt_heap_graph){ 0 };
}

static int take(struct rt_heaps *heaps, struct rt_heap *heap, const struct nt_read_event *event,
		unsigned pointer_size)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	struct rt_heap_graph *next = &heap->next;

	switch (event->schema->id) {
	case NT_CLR_GC_START:
		finish(heap, false);
		next->started = true;
		next->time = event->time;
		return 0;
	case NT_CLR_GC_END:
		finish(heap, true);
		return 0;
	case NT_CLR_TYPES:
		return take_types(heaps, heap->pid, &in);
	case NT_CLR_EDGES:
	case NT_CLR_NODES:
		next->has_graph = true;
		next->time = next->time ?: event->time;
		if (event->schema->id == NT_CLR_NODES)
			return take_nodes(next, &in, pointer_size);
		rt_take(&in, 4);
		next->edges += rt_take_uint(&in, 4);
		return 0;
	default:
		return 0;
	}
}

static int take_event(struct rt_heaps *heaps, struct rt_trace *trace,
		      const struct nt_read_event *event)
{
	uint64_t pid = rt_trace_pid(trace, event->thread->pid);
	struct rt_heap *heap = rt_map_put(&heaps->processes, &pid, sizeof(pid));
	int err;

	if (!heap)
		return -ENOMEM;
	heap->pid = pid;
	heaps->entries -= heap->next.types.dict.count + heap->shown.types.dict.count;
	err = take(heaps, heap, event, trace->input->header.pointer_size);
	heaps->entries += heap->next.types.dict.count + heap->shown.types.dict.count;
	if ((heaps->entries + heaps->types.dict.count) * ENTRY_COST + heaps->names.bytes.size +
		    heaps->processes.dict.bytes.size >
	    RT_TRACE_MAX_TABLE_BYTES)
		return -E2BIG;
	return err;
}

void rt_heaps_read(struct rt_heaps *heaps, struct rt_trace *trace)
{
	const struct nt_read_event *event;

	while (!trace->error && (event = rt_trace_next(trace)))
		if (!strcmp(event->schema->provider, NT_PROVIDER_CLR))
			trace->error = take_event(heaps, trace, event);
	rt_map_each(heap, &heaps->processes)
		finish(heap, false);
}

const char *rt_heaps_type_name(const struct rt_heaps *heaps, uint64_t pid, uint64_t id)
{
	const int *name = rt_map_find(&heaps->types, (uint64_t[]){ pid, id }, 16);

	return name ? rt_dict_key(&heaps->names, *name, NULL) : NULL;
}

void rt_heaps_free(struct rt_heaps *heaps)
{
	rt_map_each(heap, &heaps->processes)
		rt_dict_free(&heap->shown.types.dict);
	rt_dict_free(&heaps->processes.dict);
	rt_dict_free(&heaps->types.dict);
	rt_dict_free(&heaps->names);
	rt_buffer_free(&heaps->text);
}
