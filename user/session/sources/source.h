/* SPDX-License-Identifier: MIT */
/*
 * The interface of everything that gives a session rows. The flusher drains its sources in passes,
 * in the order of their list, and knows none of them by name.
 *
 * A source gives the writer its schemas (nt_writer_schema), its rows in time order on streams of
 * its own (nt_writer_event), and the count of those that it lost (nt_writer_lost). It writes no row
 * later than the pass's end. Every call comes from the flusher's thread.
 */
#pragma once

#include "nettrace/write/writer.h"
#include "ring/clock.h"

/* The longest that a row should wait for a pass. */
#define RT_PASS_PERIOD (50 * RT_MS)

struct rt_flight;
struct rt_profile_source;

/* A session has one, which describes its latest pass. */
struct rt_pass {
	struct nt_writer *writer;
	struct rt_profile_source *profile; /* names the stacks that are submitted to it */
	struct ring_span span;		   /* from the end of the pass before, to now */
	uint64_t room;			   /* bytes until an output is full; UINT64_MAX for any */
	bool last;			   /* everything must be written */
	bool shortened;			   /* the span ends before now; see ring_span_shorten() */
	uint64_t held;			   /* ns by which it ends before now, for @known */
	uint64_t reached;		   /* the sources have written all up to this time */

	/* What sources ask for. */
	uint64_t period;	 /* ns until the next pass; they only lower it */
	uint64_t known;		 /* rows after this are yet to come; prepare() may lower it */
	uint64_t lossless_until; /* until then a slow output is waited for, and drops nothing */
	uint64_t relied_on;	 /* a boundary before @reached is here would part rows from names */
	uint64_t samples;	 /* a count, for the session's statistics */

	/* What sources tell a flight recorder. Each function is NULL unless one wants to know. */
	struct rt_flight *flight;
	void (*on_snapshot)(struct rt_flight *flight, uint64_t delay_ns);
	void (*on_span)(struct rt_flight *flight, const char *name, uint64_t duration_ns);
};

struct rt_row_source;

/* All but drain() may be NULL. */
struct rt_row_source_ops {
	/* Before the outputs open. An error, which it logs, refuses the session. */
	int (*open)(struct rt_row_source *source, const struct rt_pass *pass);
	/* Before any source is drained. It may shorten the pass. */
	void (*prepare)(struct rt_row_source *source, struct rt_pass *pass);
	/*
	 * Writes its rows up to @pass->reached, and returns the time that it came to. It must not
	 * wait: if it falls short, it may be called again before the next pass.
	 */
	uint64_t (*drain)(struct rt_row_source *source, struct rt_pass *pass);
	/* How full its buffers are, in percent. 0 only if it has never had anything to write. */
	unsigned (*backlog)(struct rt_row_source *source, const struct rt_pass *pass);
	/*
	 * Before a segment boundary, until it returns true: writes what it has come to know about
	 * its earlier rows. It must not wait.
	 */
	bool (*settle)(struct rt_row_source *source);
	/* Then: forgets what it wrote once for later rows to rely on. */
	void (*boundary)(struct rt_row_source *source, struct rt_pass *pass, uint64_t time);
	/* At the flusher's end, whether or not it was opened. */
	void (*close)(struct rt_row_source *source);
	/* After a pass that came up to now, and its writes: for work that can wait till then. */
	void (*idle)(struct rt_row_source *source);
};

/* The first member of each kind of source. */
struct rt_row_source {
	const struct rt_row_source_ops *ops;
	struct rt_row_source *next;
	const struct nt_key *keys; /* for the header, once it is open; a NULL name ends them */
	uint64_t reached;	   /* what drain() returned in this pass */
};

/* For the flusher: each of these goes through the list that begins at @first. */

#define for_each_source(source, first) \
	for (struct rt_row_source *source = (first); source; (source) = (source)->next)

/* Makes a pass up to now. Set its @room and @last first. */
void rt_sources_drain(struct rt_row_source *first, struct rt_pass *pass);
/* Drains again those that fell short of its end. */
void rt_sources_catch_up(struct rt_row_source *first, struct rt_pass *pass);
/* That of the fullest. */
unsigned rt_sources_backlog(struct rt_row_source *first, const struct rt_pass *pass);
