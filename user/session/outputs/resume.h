/* SPDX-License-Identifier: MIT */
/*
 * How far a sink has come, and how another process goes on from there. This is all that a ring
 * file's journal and the finisher know of a sink.
 */
#pragma once

#include "user/protocol/options/config.h"
#include "user/session/outputs/output.h"

/* Ring files store this. */
struct rt_trace_mark {
	uint64_t segment; /* the one that is being written, or else the next; 0 without a trace */
	uint64_t bytes;	  /* its size, not compressed, with all that is queued; 0 if it cannot be
			     added to */
	uint64_t count;	  /* of its events and losses, and the losses that it has yet to tell */
};

struct rt_sink_position {
	struct rt_trace_mark mark;
	uint64_t size;			  /* likewise as it is written, but without the batch */
	uint64_t queued;		  /* bytes, ever */
	uint64_t queue_end;		  /* where they end in the queue's memory file */
	uint64_t batch_start, batch_size; /* there too, of what is yet to be compressed */
	uint64_t before;		  /* the events and losses that the output has been given */
	uint64_t untold;		  /* losses that it has yet to tell */
	uint64_t trailer; /* if the only file has failed, where its end begins; or 0 */
	bool begun;	  /* a reader may have had a part of the segment */
	bool between;	  /* the last segment is finished, and there can be another */
};

/* A segment that has just got its descriptor. */
struct rt_segment_start {
	uint64_t number, head_size, queue_capacity;
	bool seekable;
};

/* For a commit, which must follow at once. @unreported losses are still in the writer. */
struct rt_sink_position rt_sink_position(struct rt_sink *sink, uint64_t unreported);
/* Whether the reader has the first @queued bytes and no others, and can be sent more. */
bool rt_sink_has_delivered(const struct rt_sink *sink, uint64_t queued);
/* Whether a finisher would find all that is queued for a file in the shared queue. */
bool rt_sink_backlog_is_shared(const struct rt_sink *sink);
/*
 * Gives a finisher's descriptors, or -1: the segment's, and the queue's. Close them only for a
 * seekable segment, as closing any descriptor of a pipe would drop our lock on it.
 */
struct rt_segment_start rt_sink_lend(struct rt_sink *sink, int fds[2]);

/*
 * Gives the file @fd just what it had at the commit, with the help of the queue's
 * memory file, and updates the @position's size. The rings have again what came after that.
 */
int rt_sink_restore(struct rt_sink_position *position, const struct rt_segment_start *segment,
		    int fd, int queue);
/*
 * Opens and starts a sink that goes on from @position: at the end of the segment @fd, or for -1
 * with a new segment. NULL on failure.
 */
struct rt_output *rt_sink_resume(const struct rt_feed *feed, const struct rt_output_config *config,
				 bool forked, const struct rt_sink_position *position, int fd,
				 bool seekable);
