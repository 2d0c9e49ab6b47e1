// SPDX-License-Identifier: MIT
#include "user/protocol/records/code_map.h"

struct rt_code_change *rt_code_map_find(const struct rt_code_map *map, uint64_t address)
{
	const struct rt_symbol *symbol = rt_symbols_find(&map->symbols, address);

	return symbol ? symbol->data : NULL;
}

struct rt_code_change *rt_code_map_take(struct rt_code_map *map, uint64_t start, uint64_t end)
{
	const struct rt_symbol *next = rt_symbols_next(&map->symbols, start);
	struct rt_code_change *code = next && next->start < end ? next->data : NULL;

	if (code) {
		rt_symbols_clear(&map->symbols, code->start, code->end);
		map->bytes -= rt_code_size(code);
	}
	return code;
}

void rt_code_map_clear(struct rt_code_map *map, uint64_t start, uint64_t end)
{
	for (struct rt_code_change *code; (code = rt_code_map_take(map, start, end));)
		free(code);
}

bool rt_code_map_add(struct rt_code_map *map, struct rt_code_change *code)
{
	if (rt_symbols_set(&map->symbols,
			   (struct rt_symbol){ code->start, code->end, .data = code })) {
		free(code);
		return false;
	}
	map->bytes += rt_code_size(code);
	return true;
}

void rt_code_map_free(struct rt_code_map *map)
{
	rt_symbols_each(symbol, &map->symbols)
		free(symbol->data);
	rt_symbols_free(&map->symbols);
	map->bytes = 0;
}
