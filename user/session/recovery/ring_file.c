// SPDX-License-Identifier: MIT
#include "user/session/recovery/ring_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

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

/*
 * Except on overlayfs, the journal's mapping too keeps @file->lock's lock alive, and a forked child
 * gets neither. It does get the rings, so those are mapped from another open file.
 */
static int lay_out(struct rt_ring_file *file, struct ring_set *rings)
{
	int fd = open(file->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW), err;
	size_t size = rt_commit_offset(&file->shape, 2);
	off_t offset = rt_journal_offset(&file->shape);

	if (fd < 0)
		return -errno;
	overwrite_in_place(fd);
	err = reserve(fd, (off_t)ring_set_size(&file->shape))
		      ?: ring_set_create(rings, &file->shape, fd);
	close(fd);
	if (err)
		return err;
	err = reserve(file->lock, offset + (off_t)size);
	if (!err && !(file->journal = rt_journal_map(file->lock, offset, size)))
		err = -errno;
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
	*rt_commit_at(journal, &file->shape, 0) =
		(struct rt_commit){ .earlier = span->from, .now = span->to };
	rt_atomic_store(&journal->magic, RT_JOURNAL_MAGIC, RELEASE);
}

static int create(struct rt_ring_file *file, struct ring_set *rings, bool forked)
{
	int fd = open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600), err;
	struct ring_span span = { 0 };

	if (fd < 0)
		return -errno;
	ring_span_advance(&span);
	/* What is printed must not land in it. */
	file->lock = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	err = file->lock < 0 || flock(fd, LOCK_EX | LOCK_NB) ? -errno : lay_out(file, rings);
	if (err)
		unlink(file->path);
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
	uint64_t utc = rt_time(CLOCK_REALTIME);
	int err;

	if (!file)
		return -ENOMEM;
	file->shape = *shape;
	snprintf(file->path, sizeof(file->path), "%s/ringtrace-%llu.%09llu-%d.rings", folder,
		 utc / RT_SECOND, utc % RT_SECOND, getpid());
	mkdir(folder, 0777);
	rt_ring_folder_sweep(folder, !forked);
	err = create(file, rings, forked);
	if (err)
		free(file);
	else
		*out = file;
	return err;
}

void rt_ring_file_remove(struct rt_ring_file *file)
{
	if (!file)
		return;
	file->journal->finished = true; /* a program that gave up its rights cannot delete it */
	unlink(file->path);
	munmap(file->journal, rt_commit_offset(&file->shape, 2));
	rt_ring_folder_sweep(dirname(file->path), false);
	free(file);
}
