/* SPDX-License-Identifier: MIT */
/*
 * Where a trace's blocks go: a file, a pipe, standard output or a connection. After a failure
 * blocks are thrown away and counted, a connection is hung up, and a file is given an end that
 * says so, which keeps it readable.
 */
#pragma once

#include <limits.h>

#include "nettrace/writer.h"
#include "user/sinks/queue.h"

#define RT_SINK_MARKS 2048

struct rt_patience {
	uint64_t stalled, in_all;
};

struct rt_sink {
	struct rt_queue queue;
	char path[PATH_MAX];
	const char *why_plain; /* NULL if io_uring is used */
	bool exposed;	       /* the program can close our descriptors */
	/* Once some thread sets this, a reader that outlasts it is given up. */
	const struct rt_patience *patience;
	uint64_t waiting_since;
	bool reported;

	struct nt_totals given;
	struct nt_totals kept; /* at the block's end to which a failure would cut the file */
	struct nt_totals marks[RT_SINK_MARKS]; /* later ones */
	uint32_t first_mark, mark_count;
};

/* @sink starts zeroed. See rt_path_open(). */
int rt_sink_open(struct rt_sink *sink, const char *output, bool forked);
/* Takes over a connected socket, and queues at most @capacity bytes for it. */
int rt_sink_open_connection(struct rt_sink *sink, const char *name, int fd, size_t capacity);
/* Makes a sink that could not be opened count what it is given. */
void rt_sink_open_failed(struct rt_sink *sink, int err);
/* An nt_output_fn. Waits only while the queue is full. */
void rt_sink_write(void *sink, const void *data, size_t size, const struct nt_totals *totals);
/* Moves bytes along without waiting. Returns how soon it wants to be called again. */
uint64_t rt_sink_pump(struct rt_sink *sink);
/* Waits a moment for a reader to take more. Returns whether it did. */
bool rt_sink_feed(struct rt_sink *sink);
/* Waits until all is written. Returns the sink's error. */
int rt_sink_flush(struct rt_sink *sink);
void rt_sink_close(struct rt_sink *sink);

/* What the output holds, or will once it is flushed. */
struct nt_totals rt_sink_totals(const struct rt_sink *sink);
