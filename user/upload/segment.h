/* SPDX-License-Identifier: MIT */
/* A finished segment in the spool. It is locked, so no other recorder moves or sends it. */
#pragma once

#include <limits.h>

#include "user/analysis/trace.h"

struct rt_segment {
	int fd;
	char path[PATH_MAX];
	uint8_t *bytes;
	size_t size;
	struct rt_trace trace; /* of it alone, and not yet read */
	const char *host, *program, *stream;
	unsigned long number;
};

/* False if it is gone, still being written, or in another's hands. A cut one is given an end. */
bool rt_segment_open(struct rt_segment *segment, const char *folder, const char *name);
void rt_segment_close(struct rt_segment *segment);

bool rt_segment_is_packed(const char *name);
/* Fills an empty @packed with it, as zstd. */
int rt_segment_pack(const struct rt_segment *segment, struct nt_buffer *packed);
/* Reads it to its end, and returns its number of events. */
uint64_t rt_segment_count(struct rt_segment *segment);
