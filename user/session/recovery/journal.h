/* SPDX-License-Identifier: MIT */
/*
 * A journal lies behind a ring set, in a ring file or in the memory that a finisher shares, and
 * says which of the rings' records the trace has already. Its layout is a part of the ring file's.
 *
 * After each pass the flusher commits, and only then gives the rings' space back. So whenever it
 * dies, the trace up to the last commit and the rings from there on hold every event once.
 */
#pragma once

#include "user/session/outputs/resume.h"
#include "user/session/sources/ring_source.h"

#define RT_JOURNAL_MAGIC 0x6c616e72756f6a72 /* "rjournal" */
#define RT_JOURNAL_VERSION 1		    /* RING_MAGIC stands for the records' layout */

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

static inline size_t rt_commit_size(const struct ring_shape *shape)
{
	return sizeof(struct rt_commit) + ring_count(shape) * sizeof(struct rt_ring_mark);
}

/* Of commit @number, from the journal's start. That of number 2 is the journal's size. */
static inline size_t rt_commit_offset(const struct ring_shape *shape, unsigned number)
{
	return sizeof(struct rt_journal) + number * rt_commit_size(shape);
}

static inline struct rt_commit *rt_commit_at(struct rt_journal *journal,
					     const struct ring_shape *shape, uint64_t commits)
{
	return (void *)((char *)journal + rt_commit_offset(shape, commits % 2));
}

/* Maps a journal, of which a forked child gets nothing. NULL, with errno. */
void *rt_journal_map(int fd, off_t offset, size_t size);
/* Between passes. @now ended the last, and the trace of @stream has come to @mark. */
void rt_journal_commit(struct rt_journal *journal, const struct rt_ring_source *source,
		       struct ring_instant now, const char *stream, struct rt_trace_mark mark);
