// SPDX-License-Identifier: MIT
/* Gathers a heap's report into the CLR's bulk events. */
#include <stdlib.h>
#include <string.h>

#include "nettrace/clr.h"
#include "user/base/caller.h"
#include "user/base/map.h"
#include "user/base/utf16.h"
#include "user/library/runtimes/heap.h"
#include "user/protocol/records/runtimes.h"

#define GRAPH RINGTRACE_HEAP_GRAPH
#define MOVES RINGTRACE_HEAP_MOVES
#define ELEMENT_CLASS 0x12

enum kind {
	TYPE,
	ROOT,
	NODE,
	EDGE,
	MOVE,
	KINDS
};

struct batch {
	size_t used;
	struct nt_clr_bulk head;
	uint8_t values[RT_RUNTIME_BATCH - sizeof(struct nt_clr_bulk)];
};

static struct report {
	uint32_t number;
	unsigned parts;
	struct nt_clr_node *last; /* or NULL; its batch stays until the next comes */
	rt_map(uint64_t) types;	  /* to a hash of the name */
	struct batch batches[KINDS];
} * report;

static void send_batch(enum kind kind)
{
	static const uint8_t ids[KINDS] = { NT_CLR_TYPES, NT_CLR_ROOTS, NT_CLR_NODES, NT_CLR_EDGES,
					    NT_CLR_MOVES };
	struct batch *batch = &report->batches[kind];
	const uint8_t *start = (uint8_t *)&batch->head + (kind == TYPE ? sizeof(uint32_t) : 0);

	if (!batch->used)
		return;
	rt_heap_send(ids[kind], start, batch->values + batch->used - start,
		     kind == MOVE ? MOVES : GRAPH, 0);
	batch->head = (struct nt_clr_bulk){ .index = batch->head.index + 1 };
	batch->used = 0;
}

static void *add(enum kind kind, const void *value, size_t size)
{
	struct batch *batch = &report->batches[kind];

	if (batch->used + size > sizeof(batch->values))
		send_batch(kind);
	batch->head.count++;
	batch->used += size;
	return memcpy(batch->values + batch->used - size, value, size);
}

static int check(const struct ringtrace_heap *heap, unsigned parts)
{
	if (!rt_heap_exists(heap))
		return -ESRCH;
	return report && report->parts & parts ? 0 : -EINVAL;
}

static int may_add(const struct ringtrace_heap *heap, unsigned part)
{
	return check(heap, part) ?: rt_heap_failure();
}

int ringtrace_heap_begin(struct ringtrace_heap *heap, unsigned parts)
{
	RT_KEEP_ERRNO;
	int64_t number = parts & ~(GRAPH | MOVES) ? -EINVAL : rt_heap_claim(heap, parts);
	struct nt_clr_gc_start start = { .count = number, .depth = NT_CLR_OLDEST };

	if (number < 0)
		return (int)number;
	/* One from before a fork may be in any state, so it is not freed. */
	report = calloc(1, sizeof(*report));
	if (!report) {
		rt_heap_release();
		return -ENOMEM;
	}
	report->number = number;
	report->parts = parts;
	rt_heap_send(NT_CLR_GC_START, &start, sizeof(start), 0, GRAPH);
	start.reason = NT_CLR_INDUCED;
	rt_heap_send(NT_CLR_GC_START, &start, sizeof(start), GRAPH, 0);
	return 0;
}

static void add_type(uint64_t id, const char *name, size_t length)
{
	struct nt_clr_type type = { .id = id, .module = RT_MODULE_HEAP, .element = ELEMENT_CLASS };
	uint8_t value[sizeof(type) + 2 * (length + 1) + sizeof(uint32_t)];
	uint8_t *at = mempcpy(value, &type, sizeof(type));

	at = rt_utf16_from_utf8(at, (const uint8_t *)name, length);
	at = mempcpy(at, &(uint32_t){ 0 }, sizeof(uint32_t));
	add(TYPE, value, at - value);
}

static int name_type(uint64_t type, const char *name)
{
	size_t length = strnlen(name, RINGTRACE_MAX_SYMBOL);
	uint64_t *known = rt_map_put(&report->types, &type, sizeof(type));
	uint64_t hash = rt_hash(name, length, 0) | 1;

	if (!known)
		return -ENOMEM;
	if (*known)
		return *known == hash ? 0 : -EEXIST;
	*known = hash;
	add_type(type, name, length);
	return 0;
}

int ringtrace_heap_type(struct ringtrace_heap *heap, uint64_t type, const char *name)
{
	RT_KEEP_ERRNO;

	return may_add(heap, GRAPH) ?: name && *name ? name_type(type, name) : -EINVAL;
}

int ringtrace_heap_root(struct ringtrace_heap *heap, uint64_t object, enum ringtrace_root kind)
{
	struct nt_clr_root root = { .object = object, .kind = kind };
	int err = may_add(heap, GRAPH);

	if (err || (unsigned)kind > RINGTRACE_ROOT_WEAK)
		return err ?: -EINVAL;
	/* The first three have the CLR's numbers. To it the others are handles with a flag. */
	if (kind > RINGTRACE_ROOT_HANDLE) {
		root.kind = RINGTRACE_ROOT_HANDLE;
		root.flags = kind - RINGTRACE_ROOT_HANDLE;
	}
	if (object)
		add(ROOT, &root, sizeof(root));
	return 0;
}

int ringtrace_heap_object(struct ringtrace_heap *heap, uint64_t object, uint64_t type,
			  uint64_t bytes)
{
	struct nt_clr_node node = { object, bytes, type, 0 };
	int err = may_add(heap, GRAPH);

	if (err)
		return err;
	report->last = object ? add(NODE, &node, sizeof(node)) : NULL;
	return object ? 0 : -EINVAL;
}

int ringtrace_heap_reference(struct ringtrace_heap *heap, uint64_t object)
{
	struct nt_clr_edge edge = { object, 0 };
	int err = may_add(heap, GRAPH);

	if (err || !report->last)
		return err ?: -EINVAL;
	if (object) {
		report->last->edges++;
		add(EDGE, &edge, sizeof(edge));
	}
	return 0;
}

int ringtrace_heap_moved(struct ringtrace_heap *heap, uint64_t from, uint64_t to, uint64_t bytes)
{
	struct nt_clr_move move = { from, to, bytes };
	int err = may_add(heap, MOVES);

	if (!err)
		add(MOVE, &move, sizeof(move));
	return err;
}

int ringtrace_heap_end(struct ringtrace_heap *heap)
{
	struct nt_clr_gc_end end = { .depth = NT_CLR_OLDEST };
	RT_KEEP_ERRNO;
	int err = check(heap, GRAPH | MOVES);

	if (err)
		return err;
	for (enum kind kind = 0; kind < KINDS; kind++)
		send_batch(kind);
	end.count = report->number;
	rt_heap_send(NT_CLR_GC_END, &end, sizeof(end), 0, 0);
	rt_dict_free(&report->types.dict);
	free(report);
	report = NULL;
	return rt_heap_release();
}
