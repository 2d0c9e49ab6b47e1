/* SPDX-License-Identifier: MIT */
/* The files in which a JIT describes its code for perf. Both only grow, and neither is trusted. */
#pragma once

#include <sys/types.h>

#include "user/base/frame.h"
#include "user/base/symbols.h"

#define RT_JIT_CHUNK (64 << 10) /* what is read at once, and so the longest line */

/* How far a file has been read. A zeroed one is at its start. */
struct rt_jit_cursor {
	uint64_t end;
	bool in_line;	    /* @end is in a line that does not count */
	uint64_t held_time; /* of the record at @end, if that was left for its time; or 0 */
};

/* Takes the functions that are read. An entry's name is its offset in the file plus @base. */
struct rt_jit_sink {
	struct rt_symbols *symbols;
	uint64_t base;
	uint64_t time, now; /* what is stamped between these two is yet to happen */
	void (*put)(struct rt_jit_sink *sink, struct rt_symbol symbol);
};

struct rt_jit_format {
	/* Reads a chunk of a file of @size. False at its end, where half an entry waits for more.
	 */
	bool (*read)(int fd, uint64_t size, struct rt_jit_cursor *cursor, struct rt_jit_sink *sink,
		     char chunk[RT_JIT_CHUNK]);
	/*
	 * The name of the entry at @offset, in @text. NULL if the file has been written over so
	 * that it does not hold @address. Sets @time to the entry's, where it has one.
	 */
	const char *(*name)(int fd, uint64_t offset, uint64_t address,
			    char text[RT_SYMBOL_NAME_SIZE], uint64_t *time);
};

extern const struct rt_jit_format rt_perf_map_format, rt_jitdump_format;
