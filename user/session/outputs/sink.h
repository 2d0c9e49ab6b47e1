/* SPDX-License-Identifier: MIT */
/*
 * An output that writes to descriptors. Its intake (sink.c) queues blocks and cuts them into
 * segments. Its outlet (outlet.c) writes each segment, behind a preamble that is made only then,
 * to the descriptor that a target gives: one file or pipe, a series of files, or a connection.
 * What cannot be queued or written is counted, and the count goes into the trace at the next
 * chance.
 *
 * For a compressed file the intake queues whole frames in place of blocks. Sizes and offsets are
 * then those of the frames, so the outlet, rotation and retention work as they do for a plain one.
 */
#pragma once

#include <limits.h>

#include "user/base/fifo.h"
#include "user/protocol/options/config.h"
#include "user/session/outputs/batch.h"
#include "user/session/outputs/output.h"
#include "user/session/outputs/queue.h"
#include "user/session/outputs/redact.h"

/* What tells a rotated file from all others: the name that was asked for, and its own. */
#define RT_KEY_SERIES "ringtrace.Series"
#define RT_KEY_FILE "ringtrace.File"
#define RT_USUAL_HEADER 1024

/*
 * The intake:    BETWEEN --a block comes--> OPEN --a boundary is due--> BETWEEN
 * A block that finds no room turns those two into SHUT and GAP, which drop blocks until a boundary
 * at which there is room again. So does a failure of the segment that is being filled.
 */
enum rt_intake {
	RT_INTAKE_BETWEEN, /* the next block begins a segment */
	RT_INTAKE_OPEN,	   /* the newest segment takes blocks */
	RT_INTAKE_GAP,	   /* blocks are dropped; the open segment will get their count */
	RT_INTAKE_SHUT,	   /* likewise, but a new segment will get it */
};

/*
 * The outlet:    WAITING --the target opens--> WRITING --the segment is whole, or cut--> WAITING
 * From WAITING a target may go to CONFIRMING and back, and from there or WAITING to FAILED.
 */
enum rt_outlet {
	RT_OUTLET_WAITING,    /* for a segment, or for a descriptor to write it to */
	RT_OUTLET_WRITING,    /* the oldest segment has one */
	RT_OUTLET_CONFIRMING, /* all is sent, and the reader has yet to say that it has it */
	RT_OUTLET_FAILED,     /* for good; what follows is only counted */
};

struct rt_target_ops {
	/*
	 * Gives the queue a descriptor for the next segment, waiting up to @ns. Else it returns
	 * false, and sets the sink's @retry. NULL if there is only one segment.
	 */
	bool (*open)(struct rt_sink *sink, uint64_t ns);
	/* The segment is written, or the queue has the error. It is @stored if any of it stays. */
	void (*finish)(struct rt_sink *sink, bool stored);
	/* Called at each pump, so at least once a second. May be NULL. */
	void (*poll)(struct rt_sink *sink, uint64_t ns);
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
	enum rt_intake intake;
	struct rt_redactor redactor;
	uint64_t cut_at;	/* when the newest segment is to end */
	uint64_t dropped;	/* events and losses that are neither queued nor reported */
	size_t schemas;		/* the feed's, as far as the open segment has them */
	struct nt_totals taken; /* all that was queued */
	rt_fifo(struct rt_segment) segments; /* those not yet written */
	rt_fifo(struct nt_totals) marks;     /* @taken at the ends of blocks not yet written */

	struct rt_batch batch; /* @taken has its events, but not its bytes */
	struct rt_packer packer;
	uint64_t unpacked; /* the newest segment's blocks, in bytes before compression */

	/* The outlet. */
	enum rt_outlet outlet;
	struct rt_buffer head; /* the oldest segment's preamble */
	size_t unpacked_head;  /* its size before compression */
	struct nt_totals kept; /* the mark at which a failure would cut it */
	uint64_t number;       /* of the latest segment that was begun */
	uint64_t untold; /* events and losses that a failure took, and no segment tells of yet */
	struct rt_trailer {
		uint64_t offset, lost; /* no offset if there is no such file */
		int cause;
	} trailer; /* the end of the latest file */

	/* The target sets these too. */
	uint64_t retry;		/* when to open again */
	int trouble;		/* why the latest segment or try failed; 0 if it went well */
	uint64_t waiting_since; /* for a reader, once the session is stopping */
};

/*
 * Opens the target that @config names, and logs errors. Even a sink that failed is left in @sink,
 * to be closed. In a @forked child, paths get its pid. A stream queues @capacity bytes at most.
 */
int rt_sink_open(struct rt_sink **sink, const struct rt_feed *feed,
		 const struct rt_output_config *config, bool forked, size_t capacity);
/* Takes over a client's socket. */
int rt_single_adopt(struct rt_sink **sink, const struct rt_feed *feed, const char *name, int fd,
		    size_t capacity);
/* Begins the first segment, once the feed has its keys. A file that takes no header is an error. */
int rt_sink_start(struct rt_sink *sink);

/* For targets. */

int rt_single_open(struct rt_sink **sink, const struct rt_feed *feed, const char *name,
		   bool forked);
int rt_series_open(struct rt_sink **sink, const struct rt_feed *feed,
		   const struct rt_output_config *config, bool forked);
int rt_link_open(struct rt_sink **sink, const struct rt_feed *feed,
		 const struct rt_output_config *config, size_t capacity);
/* A zeroed target of @size bytes, with a queue that has no descriptor yet. NULL, logged. */
void *rt_sink_new(size_t size, const struct rt_target_ops *target, const struct rt_feed *feed,
		  size_t capacity);
/* Has it compress, if @name asks for that. Errors are logged. */
int rt_sink_pack_as(struct rt_sink *sink, const char *name);
/* Queues an empty block, if a segment is open. */
bool rt_sink_keep_alive(struct rt_sink *sink);
/* Rewrites the end of the latest file, as @fd, to tell of the loss that nothing else does. */
void rt_sink_amend(struct rt_sink *sink, int fd);
/* Tells of that loss in a segment of its own, in the empty file @fd. False if that fails. */
bool rt_sink_write_postscript(struct rt_sink *sink, int fd);

/* Between intake and outlet. */

bool rt_sink_begin_segment(struct rt_sink *sink);
void rt_sink_end_segment(struct rt_sink *sink);
/* Queues the batch as a frame. */
void rt_sink_pack_batch(struct rt_sink *sink);
uint64_t rt_sink_pump(struct rt_output *output, uint64_t ns);
/* Throws away what is queued, and takes no more. */
void rt_sink_fail(struct rt_sink *sink, int err);

static inline uint64_t rt_totals_count(struct nt_totals totals)
{
	return totals.events + totals.lost;
}

static inline bool rt_sink_packs(const struct rt_sink *sink)
{
	return sink->batch.memory;
}

static inline bool rt_sink_is_open(const struct rt_sink *sink)
{
	return sink->intake == RT_INTAKE_OPEN || sink->intake == RT_INTAKE_GAP;
}

static inline bool rt_sink_oldest_is_open(const struct rt_sink *sink)
{
	return rt_sink_is_open(sink) && rt_fifo_count(&sink->segments) == 1;
}
