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

static int open_rings(struct rt_remains *remains)
{
	uint64_t magic, ours = RING_MAGIC;
	int err;

	if (!read_at(remains->fd, &magic, sizeof(magic), 0) ||
	    (magic && memcmp(&magic, &ours, MAGIC_STEM) != 0))
		return -ENOEXEC;
	/* Not before it has a size, as its maker may not have the lock until then. */
	remains->live = flock(remains->fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	if (magic != ours)
		return magic ? -EPROTONOSUPPORT : -ENODATA;
	err = ring_set_open_copy(&remains->rings, remains->fd);
	return err == -EPROTO ? -EBADMSG : err;
}

static bool is_sound(const struct rt_remains *remains)
{
	const struct rt_commit *commit = remains->commit;

	return rt_ring_marks_are_sound(&remains->rings, commit->rings) &&
	       commit->now.ns < INT64_MAX / 2 && commit->earlier.ns <= commit->now.ns &&
	       remains->journal.start <= commit->now.ns && remains->journal.start_utc >= 0;
}

static int read_journal(struct rt_remains *remains)
{
	const struct ring_shape *shape = &remains->rings.shape;
	size_t size = rt_commit_offset(shape, 1) - rt_commit_offset(shape, 0);
	struct rt_journal *journal = &remains->journal;
	off_t offset = rt_journal_offset(shape);

	if (!read_at(remains->fd, journal, sizeof(*journal), offset) || !journal->magic)
		return -ENODATA;
	if (journal->magic != RT_JOURNAL_MAGIC)
		return -EBADMSG;
	if (journal->version != RT_JOURNAL_VERSION)
		return -EPROTONOSUPPORT;
	journal->program[sizeof(journal->program) - 1] = '\0';
	journal->stream[sizeof(journal->stream) - 1] = '\0';
	remains->commit = malloc(size);
	if (!remains->commit)
		return -ENOMEM;
	offset += (off_t)rt_commit_offset(shape, journal->commits % 2);
	if (!read_at(remains->fd, remains->commit, size, offset))
		return -ENODATA;
	return remains->live || is_sound(remains) ? 0 : -EBADMSG;
}

int rt_remains_open(struct rt_remains *remains, const char *path)
{
	*remains = (struct rt_remains){ .fd = -1 };
	if (stat(path, &remains->file))
		return -errno;
	if (!S_ISREG(remains->file.st_mode))
		return -ENOEXEC;
	remains->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return remains->fd < 0 ? -errno : open_rings(remains) ?: read_journal(remains);
}

void rt_remains_close(struct rt_remains *remains)
{
	if (remains->rings.header)
		ring_set_unmap(&remains->rings);
	if (remains->fd >= 0)
		close(remains->fd);
	free(remains->commit);
	*remains = (struct rt_remains){ .fd = -1 };
}

bool rt_remains_pending(const struct rt_remains *remains)
{
	return rt_rings_are_past(&remains->rings, remains->commit->rings);
}

static int is_named_so(const struct dirent *entry)
{
	return !fnmatch("ringtrace-*.rings", entry->d_name, 0);
}

int rt_ring_folder_walk(const char *folder, void (*visit)(void *context, const char *path),
			void *context)
{
	char path[PATH_MAX + NAME_MAX + 1];
	struct dirent **entries;
	int count = scandir(folder, &entries, is_named_so, versionsort);

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, entries[i]->d_name);
		visit(context, path);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

struct stock {
	uint64_t files, bytes;
	unsigned deleted;
};

/* A child that only execs, or leaves by _exit(), has no chance to delete its file. */
static bool is_empty(const struct rt_remains *remains, int err)
{
	if (err)
		return err == -ENODATA;
	return remains->journal.finished ||
	       (remains->journal.forked && !rt_remains_pending(remains));
}

/* The size of a dead program's file that is ours and worth keeping, or else 0. */
static uint64_t weigh(const char *path)
{
	struct rt_remains remains;
	int err = rt_remains_open(&remains, path);
	bool dead = remains.fd >= 0 && err != -ENOEXEC && !remains.live &&
		    remains.file.st_uid == geteuid();
	uint64_t size = dead ? remains.file.st_size : 0;

	if (dead && is_empty(&remains, err) && !unlink(path))
		size = 0;
	rt_remains_close(&remains);
	return size;
}

static void count(void *context, const char *path)
{
	struct stock *stock = context;
	uint64_t size = weigh(path);

	stock->files += !!size;
	stock->bytes += size;
}

static bool is_over(const struct stock *stock)
{
	return stock->files > MAX_FILES || (stock->files > 1 && stock->bytes > MAX_BYTES);
}

static void thin_out(void *context, const char *path)
{
	struct stock *stock = context;
	uint64_t size = is_over(stock) ? weigh(path) : 0;

	if (size && !unlink(path))
		*stock =
			(struct stock){ stock->files - 1, stock->bytes - size, stock->deleted + 1 };
}

void rt_ring_folder_sweep(const char *folder, bool tell)
{
	struct stock stock = { 0 };

	rt_ring_folder_walk(folder, count, &stock);
	if (is_over(&stock))
		rt_ring_folder_walk(folder, thin_out, &stock);
	if (stock.deleted)
		rt_log(RINGTRACE_WARNING,
		       "deleted the oldest %u ring file%s in %.500s unrecovered, as %d or 1 GB are the most that it keeps",
		       stock.deleted, stock.deleted == 1 ? "" : "s", folder, MAX_FILES);
	if (tell && stock.files)
		rt_log(RINGTRACE_WARNING,
		       "%.500s has %lu ring file%s (%lu MB) of programs that died; use `ringtrace recover`, then delete them",
		       folder, stock.files, stock.files == 1 ? "" : "s", stock.bytes >> 20);
}
