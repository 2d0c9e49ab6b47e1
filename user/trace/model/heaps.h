/* SPDX-License-Identifier: MIT */
/* Sums the CLR's heap graphs by type. */
#pragma once

#include "user/trace/model/trace.h"

struct rt_heap_type {
	uint64_t id, objects, bytes;
};

struct rt_heap_graph {
	int64_t time;
	uint64_t objects, bytes, references;
	rt_map(struct rt_heap_type) types;
	bool whole;

	bool started, skipped, has_graph;
	uint32_t batches;
	uint64_t edges;
};

struct rt_heap {
	uint64_t pid;
	uint64_t count;		    /* of graphs */
	struct rt_heap_graph shown; /* the last whole one, or else the last */
	struct rt_heap_graph next;
};

struct rt_heaps {
	rt_map(struct rt_heap) processes;
	rt_map(int) types; /* by pid and id, to an index in @names */
	struct rt_dict names;
	struct rt_buffer text;
	size_t entries;
};

/* Takes all events. A failure becomes the trace's error. */
void rt_heaps_read(struct rt_heaps *heaps, struct rt_trace *trace);
/* NULL if it has none. */
const char *rt_heaps_type_name(const struct rt_heaps *heaps, uint64_t pid, uint64_t id);
void rt_heaps_free(struct rt_heaps *heaps);
