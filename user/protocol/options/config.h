/* SPDX-License-Identifier: MIT */
/* A session and its outputs, as they are asked for. */
#pragma once

#include <limits.h>

#include "ring/set.h"
#include "user/include/ringtrace.h"
#include "user/protocol/profiler.h"

#define RT_MAX_OUTPUTS 8

struct rt_output_config {
	const char *name; /* a path, "-", unix:PATH or tcp://HOST:PORT */
	uint64_t rotate_ms, rotate_bytes;
	uint64_t keep_count, keep_bytes;
	bool spooled;	/* its files wait to be uploaded */
	bool arguments; /* may leave the machine */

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

struct rt_session_config {
	/* All but duration_ms, which is the caller's to keep. Strings are not copied. */
	struct ringtrace_options options;
	/* Instead of the options' one output. Not copied. */
	struct rt_output_config *outputs;
	size_t output_count;
	struct rt_own_output own;	/* instead of those; options.output then only names it */
	struct rt_row_source *sources;	/* a list, besides the rings and the profiler; not copied */
	const struct rt_resume *resume; /* where another flusher has left @rings; not copied */
	enum rt_scope scope; /* RT_SCOPE_SELF: inside the program, with descriptors of its own */
	pid_t pid;
	const char *cgroup; /* these two as in struct rt_profiler_config; not copied */
	char *const *command;
	const char *program; /* for the header */
	bool stacks;	     /* events are expected to have some */
	bool has_attached;   /* programs will be granted rings, so it can do without samples */
	const struct ring_set *rings;	/* the program's, which must outlive the session */
	struct rt_ring_file *ring_file; /* behind them, or NULL; the session takes it over */
	void (*chore)(void);		/* called on the flusher's thread, about once a second */
	uint32_t *progress;		/* a bell, rung when the session has flushed or finished */
	/*
	 * Set in a forked child, which writes NAME.PID.nettrace, and only once there is an event.
	 * If it cannot, its events are added to this count.
	 */
	uint64_t *parent_lost;
	/*
	 * With a @queue_size the trace goes to the socket @connection, which stays the caller's,
	 * and options.output only names it. Nothing is sent before rt_session_release().
	 */
	size_t queue_size;
	int connection;
};

static inline void rt_output_configure(struct rt_output_config *output, const char *name,
				       const struct ringtrace_options *options)
{
	*output = (struct rt_output_config){ .name = name,
					     .rotate_ms = options->rotate_ms,
					     .rotate_bytes = options->rotate_bytes,
					     .keep_count = options->keep_count,
					     .keep_bytes = options->keep_bytes,
					     .arguments = options->arguments };
}
