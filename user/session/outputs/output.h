/* SPDX-License-Identifier: MIT */
/*
 * One writer feeds all of a session's outputs, each with a policy of its own. At a boundary the
 * writer and the profiler forget threads, stacks and names, so that what follows stands alone
 * behind a preamble. An output that ends its segment there begins the next with one; the others
 * only see names repeated. All calls come from the flusher's thread.
 */
#pragma once

#include <stdbool.h>

#include "nettrace/write/writer.h"

#define RT_NEVER UINT64_MAX

struct rt_boundary {
	uint64_t time;	/* no earlier row is later; no later row is earlier */
	size_t schemas; /* bytes of rt_feed.schemas that came before it */
};

/* How long a stop waits for a reader: one that takes nothing, and a slow one. */
struct rt_stop_timeouts {
	uint64_t stalled, in_all;
};

struct rt_sink;

/* What the outputs of a session have in common. */
struct rt_feed {
	const struct nt_key *keys; /* of every header */
	size_t key_count;
	struct rt_buffer schemas;    /* every metadata block so far */
	struct rt_boundary boundary; /* the latest; at first, the session's start */
	struct nt_totals totals;     /* of all blocks so far */
	struct nt_totals block;	     /* of the latest */
	/*
	 * When the latest pass ended, or 0 if somebody waits for its bytes. Until one ends late
	 * enough, an output may gather them for a large write.
	 */
	uint64_t unhurried;
	/* Once some thread sets this, a reader that outlasts it is given up. */
	const struct rt_stop_timeouts *timeout;
	/*
	 * Set if a finisher watches the session. It hears of each segment before its first byte is
	 * written, and a reader is sent nothing in the midst of a pass.
	 */
	void (*on_segment)(void *context, struct rt_sink *sink);
	void *context;
	bool ended;   /* no block follows the latest boundary */
	bool exposed; /* the program can close our descriptors */
	bool shared;  /* there are several outputs */
	bool waits;   /* the user would rather wait than lose events */
};

/* An output wants a boundary at a time, or after so many more bytes. */
struct rt_due {
	uint64_t time, room;
};

struct rt_output;

struct rt_output_ops {
	/* Takes a block, which the feed includes. Never the header or the end marker. */
	void (*write)(struct rt_output *output, const void *block, size_t size);
	/* NULL, like boundary(), if it has no segments. */
	struct rt_due (*due)(struct rt_output *output);
	/*
	 * The feed has a new boundary, which this output wanted if it is @due. While no block
	 * comes, it may be called again with a later time.
	 */
	void (*boundary)(struct rt_output *output, bool due);
	/* Moves bytes along, waiting up to @ns. Returns how soon it wants to be called again. */
	uint64_t (*pump)(struct rt_output *output, uint64_t ns);
	/* The feed has ended. It is pumped until it is not busy, then closed. */
	void (*end)(struct rt_output *output);
	/* Lets go of all but @output itself, which the session gives to free(). */
	void (*close)(struct rt_output *output);
};

/* The first member of each kind of output, which keeps it up to date. */
struct rt_output {
	const struct rt_output_ops *ops;
	const struct rt_feed *feed;
	struct rt_output *next;
	uint64_t events, bytes; /* that it holds or has delivered; the feed's others are lost */
	bool busy;		/* a flush, or the session's end, must wait for it */
	bool live;		/* a reader may be waiting for each event */
	bool flowing;		/* that reader has just taken bytes, and there are more */
	int error;		/* it has failed for good */
};

/* A segment's place in its stream. */
struct rt_preamble {
	struct rt_boundary boundary; /* where it begins */
	uint64_t number;	     /* from 1 */
	uint64_t before;	     /* the events and losses of all earlier segments */
	const struct nt_key *keys;
	size_t key_count;
};

/* Puts the signature, a header with the feed's keys and its own, and the schemas up to its
 * boundary. */
void rt_preamble_put(struct rt_buffer *out, const struct rt_feed *feed,
		     const struct rt_preamble *preamble);
