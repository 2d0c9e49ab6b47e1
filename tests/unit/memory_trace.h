/* SPDX-License-Identifier: MIT */
/* Traces that are written to memory and read from there. */
#pragma once

#include <sys/param.h>

#include "nettrace/read/values.h"
#include "nettrace/write/writer.h"
#include "tests/unit/suite.h"
#include "user/base/cursor.h"

#define TRACE_START 1000000

/* Check records every passing assertion, which is too slow for each of a million events. */
#define require(condition)                                      \
	do {                                                    \
		if (!(condition))                               \
			ck_abort_msg("failed: %s", #condition); \
	} while (0)

struct memory_trace {
	struct rt_buffer bytes;
	struct nt_totals totals;
};

struct memory_source {
	struct rt_cursor in;
	size_t chunk; /* the most that one read gives */
};

static inline void memory_output(void *context, const void *data, size_t size,
				 const struct nt_totals *totals)
{
	struct memory_trace *trace = context;

	rt_put(&trace->bytes, data, size);
	trace->totals = *totals;
}

static inline struct nt_writer *memory_writer(struct memory_trace *trace)
{
	const struct nt_key key = { "Key", "välue" };
	struct nt_header header = { .start = TRACE_START, .keys = &key, .key_count = 1 };
	struct nt_writer *writer = NULL;

	require(!nt_writer_open(&writer, &header, memory_output, trace));
	return writer;
}

static inline ssize_t memory_read(void *context, void *data, size_t size)
{
	struct memory_source *source = context;

	size = MIN(MIN(size, source->chunk), rt_cursor_left(&source->in));
	memcpy(data, rt_take(&source->in, size).at, size);
	return (ssize_t)size;
}

static inline struct nt_source memory_source(struct memory_source *source, const void *data,
					     size_t size)
{
	*source = (struct memory_source){ rt_cursor(data, size), SIZE_MAX };
	return (struct nt_source){ .read = memory_read, .context = source };
}
