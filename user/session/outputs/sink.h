/* SPDX-License-Identifier: MIT */
/*
 * An output that writes to descriptors. Its intake (sink.c) queues blocks and cuts them into
 * segments. Its outlet (outlet.c) writes each segment, behind a preamble that is made only then,
 * to the descriptor that a target gives: one file or pipe, a series of files, or a connection.
 * What cannot be queued or written is counted, and the count goes into the trace at the next
 * chance.
 */
#pragma once

#include <limits.h>

#include "user/base/fifo.h"
#include "user/protocol/options/config.h"
#include "user/session/outputs/output.h"
#include "user/session/outputs/queue.h"
#include "user/session/outputs/redact.h"

/* What tells a rotated file from all others: the name that was asked for, and its own. */
#define RT_KEY_SERIES "ringtrace.Series"
#define RT_KEY_FILE "ringtrace.File"
#define RT_USUAL_HEADER 1024

struct rt_target_ops {
	/*
	 * Gives the queue a descriptor for the next segment, waiting up to @ns. Else it returns
	 * false, and sets the sink's @retry. NULL if there is only one segment.
	 */
	bool (*open)(struct rt_sink *sink, uint64_t ns);
	/* The segment is written, or else the queue has the error. */
	void (*finish)(struct rt_sink *sink);
	/* Called at each pump, so at least once a second. May be NULL. */
	void (*poll_once)(struct rt_sink *sink, uint64_t ns);
	void (*close)(struct rt_sink *sink);
};

struct rt_segment {
	struct nt_totals from; /* all that was queued before it */
	struct rt_boundary boundary;
};

/* The first member of each kind of target. */
struct rt_sink {
	struct rt_output output;
	const struct rt_target_ops *target;
	struct rt_queue queue;
	char path[PATH_MAX];
	const char *why_plain; /* NULL if io_uring is used */
	const char *series;    /* for the header, or NULL */
	uint64_t rotate_ns, rotate_bytes;
	bool redacts;  /* it leaves the machine, and arguments may not */
	uint64_t base; /* bytes that another writer has written of the only segment */

	/* The intake. */
	struct rt_redactor redactor;
	bool open;	 /* the newest segment takes blocks */
	bool dropping;	 /* until the next boundary */
	bool cut_wanted; /* the newest segment should end at once */
	bool ending;	 /* no more blocks come */
	uint64_t seen;	 /* the feed's events and losses so far */
	uint64_t seen_events;
	uint64_t dropped;	 /* those of them that are neither queued nor reported */
	size_t schemas;		 /* the feed's, as far as the open segment has them */
	struct nt_totals taken;	 /* all that was queued */
	struct rt_fifo segments; /* those not yet written */
	struct rt_fifo marks;	 /* @taken at the ends of blocks not yet written */

	/* The outlet. */
	bool writing;	       /* the oldest segment has a descriptor */
	struct rt_buffer head; /* its preamble */
	struct nt_totals kept; /* the mark at which a failure would cut it */
	uint64_t number;       /* of the latest segment that was begun */
	bool stored;	       /* the target has that one, whole or cut */
	uint64_t untold; /* events and losses that a failure took, and no segment tells of yet */
	struct rt_trailer {
		uint64_t offset, lost; /* no offset if there is no such file */
		int cause;
	} trailer; /* the end of the latest file */

	/* The target's say. */
	uint64_t retry; /* when to open again */
	int trouble;	/* why the latest segment or try failed; 0 if it went well */
	bool unsettled; /* at the end, it is not yet known what its reader has */
	uint64_t waiting_since;
};

/*
 * The targets. They log their errors, and leave even a sink that failed in @sink, to be closed.
 * In a @forked child, paths get its pid. At most @capacity bytes are queued.
 */
int rt_single_open(struct rt_sink **sink, const struct rt_feed *feed, const char *name,
		   bool forked);
/* Takes over a client's socket. */
int rt_single_adopt(struct rt_sink **sink, const struct rt_feed *feed, const char *name, int fd,
		    size_t capacity);
int rt_series_open(struct rt_sink **sink, const struct rt_feed *feed,
		   const struct rt_output_config *config, bool forked);
int rt_link_open(struct rt_sink **sink, const struct rt_feed *feed,
		 const struct rt_output_config *config, size_t capacity);
/* Begins the first segment, once the feed has its keys. A file that takes no header is an error. */
int rt_sink_start(struct rt_sink *sink);

/* For targets. */

/* A zeroed target of @size bytes, with a queue that has no descriptor yet. NULL, logged. */
void *rt_sink_new(size_t size, const struct rt_target_ops *target, const struct rt_feed *feed,
		  size_t capacity);
/* Queues an empty block, if a segment is open. */
bool rt_sink_nudge(struct rt_sink *sink);
/* Rewrites the end of the latest file, as @fd, to tell of the loss that nothing else does. */
void rt_sink_amend(struct rt_sink *sink, int fd);
/* Tells of that loss in a segment of its own, in the empty file @fd. False if that fails. */
bool rt_sink_write_postscript(struct rt_sink *sink, int fd);
const char *rt_sink_remedy(int err);

/* Between intake and outlet. */

bool rt_sink_begin_segment(struct rt_sink *sink);
void rt_sink_end_segment(struct rt_sink *sink);
uint64_t rt_sink_pump(struct rt_output *output, uint64_t ns);
/* Throws away what is queued, and takes no more. */
void rt_sink_fail(struct rt_sink *sink, int err);

static inline uint64_t rt_totals_count(struct nt_totals totals)
{
	return totals.events + totals.lost;
}

static inline size_t rt_sink_segments(const struct rt_sink *sink)
{
	return rt_fifo_count(&sink->segments, struct rt_segment);
}
