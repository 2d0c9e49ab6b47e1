// SPDX-License-Identifier: MIT
#include "user/session/recovery/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The counter's rate is taken over at least this long, once the session is that old. */
#define BASELINE (10 * RT_MS)

off_t rt_journal_offset(const struct ring_shape *shape)
{
	return (off_t)roundup(ring_set_size(shape), RT_JOURNAL_ALIGN);
}

size_t rt_commit_offset(const struct ring_shape *shape, unsigned number)
{
	return sizeof(struct rt_journal) +
	       number *
		       (sizeof(struct rt_commit) + (shape->cpus + 1) * sizeof(struct rt_ring_mark));
}

static struct rt_commit *commit_at(const struct rt_ring_file *file, uint64_t commits)
{
	return (void *)((char *)file->journal + rt_commit_offset(&file->shape, commits % 2));
}

/* A page without disk space behind it would give its writer SIGBUS. */
static int reserve(int fd, off_t size)
{
	return (uint64_t)size > rt_file_size_limit() ? -EFBIG : -posix_fallocate(fd, 0, size);
}

/* Else Btrfs needs new space for each write. Other file systems refuse. */
static void overwrite_in_place(int fd)
{
	int flags;

	if (!ioctl(fd, FS_IOC_GETFLAGS, &flags))
		ioctl(fd, FS_IOC_SETFLAGS, &(int){ flags | FS_NOCOW_FL });
}

/* Except on overlayfs, the mapping too keeps @locked's lock alive. A forked child gets neither. */
static int map_journal(struct rt_ring_file *file, int locked)
{
	size_t size = rt_commit_offset(&file->shape, 2);
	off_t offset = rt_journal_offset(&file->shape);
	int err = reserve(locked, offset + (off_t)size);
	void *journal;

	if (err)
		return err;
	journal = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, locked, offset);
	if (journal == MAP_FAILED)
		return -errno;
	madvise(journal, size, MADV_DONTFORK);
	file->journal = journal;
	return 0;
}

static int lay_out(struct rt_ring_file *file, struct ring_set *rings, const char *path, int locked)
{
	int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW), err;

	if (fd < 0)
		return -errno;
	overwrite_in_place(fd);
	err = reserve(fd, (off_t)ring_set_size(&file->shape))
		      ?: ring_set_create(rings, &file->shape, fd);
	close(fd);
	if (err)
		return err;
	err = map_journal(file, locked);
	if (err)
		ring_set_unmap(rings);
	return err;
}

static void begin_journal(struct rt_ring_file *file, struct ring_span *span, bool forked)
{
	struct rt_journal *journal = file->journal;

	ring_span_advance(span);
	*journal = (struct rt_journal){
		.version = RT_JOURNAL_VERSION,
		.pid = getpid(),
		.forked = forked,
		.start = span->to.ns,
		.start_utc = (int64_t)rt_time(CLOCK_REALTIME),
	};
	snprintf(journal->program, sizeof(journal->program), "%s", program_invocation_short_name);
	*commit_at(file, 0) = (struct rt_commit){ .earlier = span->from, .now = span->to };
	rt_atomic_store(&journal->magic, RT_JOURNAL_MAGIC, RELEASE);
}

static int create(struct rt_ring_file *file, struct ring_set *rings, bool forked)
{
	char path[PATH_MAX + sizeof(file->name)];
	struct ring_span span = { 0 };
	struct timespec utc;
	int fd, err;

	ring_span_advance(&span);
	clock_gettime(CLOCK_REALTIME, &utc);
	snprintf(file->name, sizeof(file->name), "ringtrace-%ld.%09ld-%d.rings", utc.tv_sec,
		 utc.tv_nsec, getpid());
	snprintf(path, sizeof(path), "%s/%s", file->folder, file->name);
	fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -errno;
	/* What is printed must not land in it. */
	file->lock = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	err = file->lock < 0 || flock(fd, LOCK_EX | LOCK_NB) ? -errno
							     : lay_out(file, rings, path, fd);
	if (err)
		unlink(path);
	else
		begin_journal(file, &span, forked);
	if (err && file->lock >= 0)
		close(file->lock);
	close(fd);
	return err;
}

int rt_ring_file_create(struct rt_ring_file **out, struct ring_set *rings,
			const struct ring_shape *shape, const char *folder, bool forked)
{
	struct rt_ring_file *file = calloc(1, sizeof(*file));
	int err;

	if (!file)
		return -ENOMEM;
	file->shape = *shape;
	snprintf(file->folder, sizeof(file->folder), "%s", folder);
	mkdir(folder, 0777);
	rt_ring_folder_sweep(folder, !forked);
	err = create(file, rings, forked);
	if (err)
		free(file);
	else
		*out = file;
	return err;
}

void rt_ring_file_commit(struct rt_ring_file *file, const struct rt_ring_source *source,
			 const struct ring_span *span, const char *stream,
			 struct rt_trace_mark mark)
{
	struct rt_journal *journal = file->journal;
	const struct rt_commit *last = commit_at(file, journal->commits);
	struct rt_commit *next = commit_at(file, journal->commits + 1);

	if (!last->mark.segment)
		snprintf(journal->stream, sizeof(journal->stream), "%s", stream);
	next->mark = mark;
	next->earlier = span->to.ns - last->now.ns >= BASELINE ? last->now : last->earlier;
	next->now = span->to;
	rt_ring_source_mark(source, next->rings);
	rt_atomic_store(&journal->commits, journal->commits + 1, SEQ_CST);
}

void rt_ring_file_remove(struct rt_ring_file *file)
{
	char path[PATH_MAX + sizeof(file->name)];

	if (!file)
		return;
	file->journal->finished = true; /* a program that gave up its rights cannot delete it */
	snprintf(path, sizeof(path), "%s/%s", file->folder, file->name);
	unlink(path);
	munmap(file->journal, rt_commit_offset(&file->shape, 2));
	rt_ring_folder_sweep(file->folder, false);
	free(file);
}
