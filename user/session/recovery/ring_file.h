/* SPDX-License-Identifier: MIT */
/*
 * A ring set in a file, which outlives a killed program. After the set, at the next multiple of
 * RT_JOURNAL_ALIGN, lies a journal that says which of its records the trace has already.
 *
 * After each pass the flusher waits for the trace's writes, commits, and only then gives the space
 * back. So whenever it dies, the trace up to the last commit's size and the rings from that
 * commit's positions hold every event once.
 */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "user/session/sources/ring_source.h"

#define RT_JOURNAL_MAGIC 0x6c616e72756f6a72 /* "rjournal" */
#define RT_JOURNAL_VERSION 1		    /* RING_MAGIC stands for the records' layout */
#define RT_JOURNAL_ALIGN (64 << 10)	    /* the largest page */

/* How far the trace has come. */
struct rt_trace_mark {
	uint64_t segment; /* 0 before there is a trace */
	uint64_t bytes;	  /* of that segment; 0 until it is begun */
	uint64_t count;	  /* of its events and losses, and the losses that it has yet to tell */
};

struct rt_commit {
	struct rt_trace_mark mark;
	struct ring_instant earlier, now; /* give the counter's rate, and where it stood */
	struct rt_ring_mark rings[];
};

struct rt_journal {
	uint64_t magic;
	uint32_t version;
	uint32_t pid;
	uint32_t forked;
	uint32_t finished; /* the file was to be deleted */
	uint64_t start;
	int64_t start_utc; /* in ns */
	char program[64];
	char stream[64];
	uint64_t commits; /* two struct rt_commit follow, of which this one modulo 2 holds */
};

struct rt_ring_file {
	struct rt_journal *journal;
	struct ring_shape shape;
	int lock; /* the descriptor whose flock() says that the program runs */
	char folder[PATH_MAX], name[64];
};

/* ring_file.c: the program's side */

/*
 * Makes the folder, and the file with all its space. The mapping @rings is the caller's, and so is
 * the descriptor @lock: close it once the flusher has a copy in a table of its own.
 */
int rt_ring_file_create(struct rt_ring_file **file, struct ring_set *rings,
			const struct ring_shape *shape, const char *folder, bool forked);
/* Between passes, once the trace is written up to @mark. @span is the last pass's. */
void rt_ring_file_commit(struct rt_ring_file *file, const struct rt_ring_source *source,
			 const struct ring_span *span, const char *stream,
			 struct rt_trace_mark mark);
/* Deletes and frees it. NULL is fine. */
void rt_ring_file_remove(struct rt_ring_file *file);

off_t rt_journal_offset(const struct ring_shape *shape);
/* Of commit @number, from the journal's start. That of number 2 is the journal's size. */
size_t rt_commit_offset(const struct ring_shape *shape, unsigned number);

/* ring_remains.c: what programs left behind. Nothing in it is trusted. */

struct rt_orphan_rings {
	int fd;
	struct stat file;
	bool live; /* its program still runs */
	struct ring_set rings;
	struct rt_journal journal;
	struct rt_commit *commit;
};

/*
 * -ENOEXEC if it is no ring file, -EPROTONOSUPPORT if it is another version's, -ENODATA if it was
 * never finished or is cut, -EBADMSG if that is damaged. Close it whatever this returns.
 */
int rt_orphan_rings_open(struct rt_orphan_rings *orphan, const char *path);
void rt_orphan_rings_close(struct rt_orphan_rings *orphan);
/* Whether the rings hold records or losses that the trace has not. */
bool rt_orphan_rings_pending(const struct rt_orphan_rings *orphan);

/* Calls @visit with the path of all that is named as a ring file, oldest first. */
int rt_ring_folder_walk(const char *folder, void (*visit)(void *context, const char *path),
			void *context);
/* Deletes the files that hold nothing, and the oldest past the limits. With @tell, warns of any. */
void rt_ring_folder_sweep(const char *folder, bool tell);
