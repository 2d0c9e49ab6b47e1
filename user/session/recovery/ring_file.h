/* SPDX-License-Identifier: MIT */
/*
 * A ring set in a file, which outlives a killed program. After the set, at the next multiple of
 * RT_JOURNAL_ALIGN, lies its journal. The flusher waits for the trace's writes before each commit.
 */
#pragma once

#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "user/session/recovery/journal.h"

#define RT_JOURNAL_ALIGN (64 << 10) /* the largest page */

struct rt_ring_file {
	struct rt_journal *journal;
	struct ring_shape shape;
	int lock; /* the descriptor whose flock() says that the program runs */
	char path[PATH_MAX + 64];
};

/* ring_file.c: the program's side */

/*
 * Makes the folder, and the file with all its space. The mapping @rings is the caller's, and so is
 * the descriptor @lock: close it once the flusher has a copy in a table of its own.
 */
int rt_ring_file_create(struct rt_ring_file **file, struct ring_set *rings,
			const struct ring_shape *shape, const char *folder, bool forked);
/* Deletes and frees it. NULL is fine. */
void rt_ring_file_remove(struct rt_ring_file *file);

static inline off_t rt_journal_offset(const struct ring_shape *shape)
{
	return (off_t)roundup(ring_set_size(shape), RT_JOURNAL_ALIGN);
}

/* orphan_rings.c: what programs left behind. Nothing in it is trusted. */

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

/* Calls @visit with the path of all that is named as a ring file, newest first. */
int rt_ring_folder_walk(const char *folder, void (*visit)(void *context, const char *path),
			void *context);
/* Deletes the files that hold nothing, and the oldest past the limits. With @tell, warns of any. */
void rt_ring_folder_sweep(const char *folder, bool tell);
