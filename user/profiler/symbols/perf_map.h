/* SPDX-License-Identifier: MIT */
/* The names that a JIT appends to /tmp/perf-PID.map, as lines of "START SIZE name". */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "user/base/ranges.h"

/* A zeroed one has not been read. */
struct rt_perf_map {
	uint64_t since;	    /* when the program started, if that was heard */
	uint64_t read_time; /* all that was written before this has been read */
	bool open;
	int fd;
	uint32_t generation;	 /* counts the times that the file started over */
	uint64_t base, end;	 /* of the part that has been read */
	uint64_t tail;		 /* a hash of the bytes before @end */
	bool in_line;		 /* @end is in a line that does not count */
	struct rt_ranges ranges; /* to their line's offset from @base */
};

/* Reads a bounded amount. False if lines from before @time may be left. */
bool rt_perf_map_update(struct rt_perf_map *map, pid_t pid, uint64_t time);
/* Reads the name of a value of @ranges, which holds @address. Empty if it is there no more. */
const char *rt_perf_map_name(const struct rt_perf_map *map, int line, uint64_t address, char *spare,
			     size_t size);
void rt_perf_map_free(struct rt_perf_map *map);
