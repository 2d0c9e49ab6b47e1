// SPDX-License-Identifier: MIT
#include "user/protocol/records/code_map.h"

#include <search.h>
#include <stdlib.h>

/* Functions that overlap are equal. */
static int compare(const void *left, const void *right)
{
	const struct rt_code_change *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

struct rt_code_change *rt_code_map_find(const struct rt_code_map *map, uint64_t start, uint64_t end)
{
	struct rt_code_change **found =
		tfind(&(struct rt_code_change){ .start = start, .end = end }, &map->root, compare);

	return found ? *found : NULL;
}

void rt_code_map_clear(struct rt_code_map *map, uint64_t start, uint64_t end, rt_code_fn *last_look,
		       void *context)
{
	for (struct rt_code_change *code; (code = rt_code_map_find(map, start, end));) {
		if (last_look)
			last_look(context, code);
		tdelete(code, &map->root, compare);
		map->bytes -= rt_code_size(code);
		free(code);
	}
}

bool rt_code_map_add(struct rt_code_map *map, struct rt_code_change *code)
{
	if (!tsearch(code, &map->root, compare)) {
		free(code);
		return false;
	}
	map->bytes += rt_code_size(code);
	return true;
}

struct visitor {
	rt_code_fn *visit;
	void *context;
};

static void visit_node(const void *node, VISIT order, void *context)
{
	const struct visitor *visitor = context;

	if (order == postorder || order == leaf)
		visitor->visit(visitor->context, *(struct rt_code_change *const *)node);
}

void rt_code_map_visit(const struct rt_code_map *map, rt_code_fn *visit, void *context)
{
	twalk_r(map->root, visit_node, &(struct visitor){ visit, context });
}

void rt_code_map_free(struct rt_code_map *map)
{
	tdestroy(map->root, free);
	*map = (struct rt_code_map){ 0 };
}
