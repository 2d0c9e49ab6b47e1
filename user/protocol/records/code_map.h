/* SPDX-License-Identifier: MIT */
/*
 * The functions that a JIT has reported, by address. The program keeps one map and sends each
 * change to every flusher, which follows it in a map of its own. A function goes whole once any of
 * its addresses is used again.
 */
#pragma once

#include "user/base/symbols.h"
#include "user/include/ringtrace.h"

/*
 * Unloads all that overlaps the range, and then, if it has a name, loads a function there. The name
 * and the file follow the lines, each with its NUL, and zeros up to a multiple of 8 bytes.
 */
struct rt_code_change {
	uint64_t time;
	uint64_t start, end;
	uint32_t line_count;
	uint16_t name_size, file_size;
	struct ringtrace_line lines[];
};

static inline size_t rt_code_size(const struct rt_code_change *change)
{
	return sizeof(*change) + change->line_count * sizeof(*change->lines) +
	       ((change->name_size + change->file_size + 7u) & ~7u);
}

static inline char *rt_code_name(const struct rt_code_change *code)
{
	return (char *)(code->lines + code->line_count);
}

static inline char *rt_code_file(const struct rt_code_change *code)
{
	return rt_code_name(code) + code->name_size;
}

/* A zeroed one is empty. It owns its functions, which come from malloc(). */
struct rt_code_map {
	struct rt_symbols symbols; /* whose data are the functions */
	size_t bytes;
};

/* The function at @address, or NULL. */
struct rt_code_change *rt_code_map_find(const struct rt_code_map *map, uint64_t address);
/* Takes out a function that overlaps [@start, @end), for the caller to free. NULL if none does. */
struct rt_code_change *rt_code_map_take(struct rt_code_map *map, uint64_t start, uint64_t end);
void rt_code_map_clear(struct rt_code_map *map, uint64_t start, uint64_t end);
/* Into a range that is clear. If memory runs out, frees @code and returns false. */
bool rt_code_map_add(struct rt_code_map *map, struct rt_code_change *code);
void rt_code_map_free(struct rt_code_map *map);
