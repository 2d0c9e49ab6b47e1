// SPDX-License-Identifier: MIT
/* Ring files from the outside: reading one, and keeping their folder within bounds. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/session/recovery/ring_file.h"

/* Of the files that dead programs left in one folder. The newest is kept whatever its size. */
#define MAX_FILES 64
#define MAX_BYTES (1ull << 30)
#define MAGIC_STEM 7 /* bytes of RING_MAGIC; the last is its version */

static bool read_at(int fd, void *data, size_t size, off_t offset)
{
	return pread(fd, data, size, offset) == (ssize_t)size;
}

static int open_rings(struct rt_orphan_rings *orphan)
{
	uint64_t magic, ours = RING_MAGIC;
	int err;

	if (!read_at(orphan->fd, &magic, sizeof(magic), 0) ||
	    (magic && memcmp(&magic, &ours, MAGIC_STEM) != 0))
		return -ENOEXEC;
	/* Not before it has a size, as its maker may not have the lock until then. */
	orphan->live = flock(orphan->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	if (magic != ours)
		return magic ? -EPROTONOSUPPORT : -ENODATA;
	err = ring_set_open_copy(&orphan->rings, orphan->fd);
	return err == -EPROTO ? -EBADMSG : err;
}

static bool is_sound(const struct rt_orphan_rings *orphan)
{
	const struct rt_commit *commit = orphan->commit;

	return rt_ring_marks_are_sound(&orphan->rings, commit->rings) &&
	       commit->now.ns < INT64_MAX / 2 && commit->earlier.ns <= commit->now.ns &&
	       orphan->journal.start <= commit->now.ns && orphan->journal.start_utc >= 0;
}

static int read_journal(struct rt_orphan_rings *orphan)
{
	const struct ring_shape *shape = &orphan->rings.shape;
	size_t size = rt_commit_size(shape);
	struct rt_journal *journal = &orphan->journal;
	off_t offset = rt_journal_offset(shape);

	if (!read_at(orphan->fd, journal, sizeof(*journal), offset) || !journal->magic)
		return -ENODATA;
	if (journal->magic != RT_JOURNAL_MAGIC)
		return -EBADMSG;
	if (journal->version != RT_JOURNAL_VERSION)
		return -EPROTONOSUPPORT;
	journal->program[sizeof(journal->program) - 1] = '\0';
	journal->stream[sizeof(journal->stream) - 1] = '\0';
	orphan->commit = malloc(size);
	if (!orphan->commit)
		return -ENOMEM;
	offset += (off_t)rt_commit_offset(shape, journal->commits % 2);
	if (!read_at(orphan->fd, orphan->commit, size, offset))
		return -ENODATA;
	return orphan->live || is_sound(orphan) ? 0 : -EBADMSG;
}

int rt_orphan_rings_open(struct rt_orphan_rings *orphan, const char *path)
{
	*orphan = (struct rt_orphan_rings){ .fd = -1 };
	if (stat(path, &orphan->file))
		return -errno;
	if (!S_ISREG(orphan->file.st_mode))
		return -ENOEXEC;
	orphan->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return orphan->fd < 0 ? -errno : open_rings(orphan) ?: read_journal(orphan);
}

void rt_orphan_rings_close(struct rt_orphan_rings *orphan)
{
	if (orphan->rings.header)
		ring_set_unmap(&orphan->rings);
	if (orphan->fd >= 0)
		close(orphan->fd);
	free(orphan->commit);
	*orphan = (struct rt_orphan_rings){ .fd = -1 };
}

bool rt_orphan_rings_pending(const struct rt_orphan_rings *orphan)
{
	return rt_rings_are_past(&orphan->rings, orphan->commit->rings);
}

static int is_ring_file(const struct dirent *entry)
{
	return !fnmatch("ringtrace-*.rings", entry->d_name, 0);
}

int rt_ring_folder_walk(const char *folder, void (*visit)(void *context, const char *path),
			void *context)
{
	char path[PATH_MAX + NAME_MAX + 1];
	struct dirent **entries;
	int count = scandir(folder, &entries, is_ring_file, versionsort);

	if (count < 0)
		return -errno;
	for (int i = count; i--;) {
		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		visit(context, path);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

struct totals {
	uint64_t files, bytes; /* that are kept */
	unsigned deleted;
	bool full;
};

/* A child that only execs, or leaves by _exit(), has no chance to delete its file. */
static bool is_empty(const struct rt_orphan_rings *orphan, int err)
{
	if (err)
		return err == -ENODATA;
	return orphan->journal.finished ||
	       (orphan->journal.forked && !rt_orphan_rings_pending(orphan));
}

static void keep_or_delete(void *context, const char *path)
{
	struct totals *totals = context;
	struct rt_orphan_rings orphan;
	int err = rt_orphan_rings_open(&orphan, path);
	bool dead = orphan.fd >= 0 && err != -ENOEXEC && !orphan.live &&
		    orphan.file.st_uid == geteuid();
	uint64_t size = orphan.file.st_size;

	if (dead && (!is_empty(&orphan, err) || unlink(path))) {
		totals->full |= totals->files == MAX_FILES ||
				(totals->files && totals->bytes + size > MAX_BYTES);
		if (totals->full && !unlink(path)) {
			totals->deleted++;
		} else {
			totals->files++;
			totals->bytes += size;
		}
	}
	rt_orphan_rings_close(&orphan);
}

void rt_ring_folder_sweep(const char *folder, bool tell)
{
	struct totals totals = { 0 };

	rt_ring_folder_walk(folder, keep_or_delete, &totals);
	if (totals.deleted)
		rt_log(RINGTRACE_WARNING,
		       "deleted the oldest %u ring file%s in %.500s unrecovered, as %d or 1 GB are the most that it keeps",
		       totals.deleted, totals.deleted == 1 ? "" : "s", folder, MAX_FILES);
	if (tell && totals.files)
		rt_log(RINGTRACE_WARNING,
		       "%.500s has %lu ring file%s (%lu MB) of programs that died; use `ringtrace recover`, then delete them",
		       folder, totals.files, totals.files == 1 ? "" : "s", totals.bytes >> 20);
}
