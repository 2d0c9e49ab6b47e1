/* SPDX-License-Identifier: MIT */
/* A finished segment in the spool. It is locked, so no other recorder moves or sends it. */
#pragma once

#include <limits.h>

#include "user/trace/model/trace.h"

/* Ends the name of a stub: the header of a segment that was dropped, and its events as a loss. */
#define RT_STUB ".lost"

struct rt_spooled {
	int fd;
	char path[PATH_MAX];
	uint8_t *bytes;
	size_t size;
	struct rt_trace trace; /* of it alone, and not yet read */
	const char *host, *program, *stream;
	unsigned long number;
};

/* False if it is gone, still being written, or locked. One that was cut is given an end. */
bool rt_spooled_open(struct rt_spooled *segment, const char *folder, const char *name);
void rt_spooled_close(struct rt_spooled *segment);

bool rt_spooled_is_packed(const char *name);
bool rt_spooled_is_stub(const char *name);
/* The number in a segment's name or path. */
unsigned long rt_spooled_file_number(const char *name);
/* Fills an empty @packed with a plain one, compressed. */
int rt_spooled_pack(const struct rt_spooled *segment, struct rt_buffer *packed);
/* Reads it to its end, and returns its number of events. Fills an empty @stub. */
uint64_t rt_spooled_make_stub(struct rt_spooled *segment, struct rt_buffer *stub,
			      const char *cause);
