/* SPDX-License-Identifier: MIT */
/* One of a session's outputs, as it is asked for. */
#pragma once

#include <limits.h>

#include "user/include/ringtrace.h"

#define RT_MAX_OUTPUTS 8

struct rt_output_config {
	const char *name; /* a path, "-", unix:PATH or tcp://HOST:PORT */
	uint64_t rotate_ms, rotate_bytes;
	uint64_t keep_count, keep_bytes;

	/* The session fills these as it starts, and as it stops. */
	char path[PATH_MAX]; /* what was opened; of rotated files, the first and then the last */
	int error;
};

struct rt_feed;

/* An output of another kind than the sinks. The feed has its keys by then. NULL, logged. */
struct rt_own_output {
	struct rt_output *(*open)(void *context, const struct rt_feed *feed);
	void *context;
};

static inline void rt_output_configure(struct rt_output_config *output, const char *name,
				       const struct ringtrace_options *options)
{
	*output = (struct rt_output_config){ .name = name,
					     .rotate_ms = options->rotate_ms,
					     .rotate_bytes = options->rotate_bytes,
					     .keep_count = options->keep_count,
					     .keep_bytes = options->keep_bytes };
}
