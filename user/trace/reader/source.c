// SPDX-License-Identifier: MIT
#include "user/trace/reader/source.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "user/base/buffer.h"
#include "user/base/files.h"
#include "user/base/finishing.h"

#define CHUNK (128 << 10)
/* Of most files in a large folder, only the header is wanted. */
#define FIRST_READ 4096
#define MAX_SPARE (4 << 20)
#define MAX_HEAD (1 << 20)
#define WINDOW_LOG 27 /* of the largest zstd window: 128 MB, as for the zstd command */

struct rt_source {
	int fd;
	bool owned;
	off_t start; /* of the trace in a file; -1 for a pipe */
	struct rt_progress progress;
	struct rt_buffer head; /* all that a pipe has given, while that is little */
	bool sniffed, unpacked;
	int window_log, fault;
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer in; /* of @chunk */
	uint8_t chunk[];
};

/* A new one asks the CPU what it can do, which a virtual machine makes dearer than a small file. */
static ZSTD_DCtx *spare_unpacker;

static ZSTD_DCtx *swap_spare(ZSTD_DCtx *unpacker)
{
	return __atomic_exchange_n(&spare_unpacker, unpacker, __ATOMIC_ACQ_REL);
}

static __attribute__((destructor)) void free_spare(void)
{
	ZSTD_freeDCtx(swap_spare(NULL));
}

int rt_source_open_fd(struct rt_source **out, int fd)
{
	struct rt_source *source;
	struct stat status;

	rt_await_finisher(fd);
	if (fstat(fd, &status))
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	source = malloc(sizeof(*source) + CHUNK);
	if (!source)
		return -ENOMEM;
	*source = (struct rt_source){ .fd = fd, .window_log = WINDOW_LOG };
	source->start = S_ISREG(status.st_mode) ? lseek(fd, 0, SEEK_CUR) : -1;
	if (source->start >= 0)
		source->progress.total = MAX(status.st_size - source->start, 0);
	source->in.src = source->chunk;
	*out = source;
	return 0;
}

int rt_source_open(struct rt_source **source, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), err;

	if (fd < 0)
		return -errno;
	err = rt_source_open_fd(source, fd);
	if (err)
		close(fd);
	else
		(*source)->owned = true;
	return err;
}

void rt_source_close(struct rt_source *source)
{
	if (!source)
		return;
	if (source->owned)
		close(source->fd);
	if (source->zstd && ZSTD_sizeof_DCtx(source->zstd) <= MAX_SPARE)
		source->zstd = swap_spare(source->zstd);
	ZSTD_freeDCtx(source->zstd);
	rt_buffer_free(&source->head);
	free(source);
}

/* Waits even if the descriptor does not block. */
static ssize_t read_pipe(int fd, void *data, size_t size)
{
	ssize_t got;

	while ((got = TEMP_FAILURE_RETRY(read(fd, data, size))) < 0 && errno == EAGAIN)
		poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1);
	return got;
}

static ssize_t read_raw(struct rt_source *source, void *data, size_t size)
{
	off_t at = source->start + (off_t)source->progress.done;
	ssize_t got = source->start < 0 ? read_pipe(source->fd, data, size)
					: TEMP_FAILURE_RETRY(pread(source->fd, data, size, at));

	if (got < 0)
		return -errno;
	source->progress.done += got;
	if (source->start < 0 && source->progress.done <= MAX_HEAD)
		rt_put(&source->head, data, got);
	return got;
}

/* Reads until the magic could be whole. A skippable frame may come first, as from pzstd. */
static int sniff(struct rt_source *source)
{
	uint32_t magic;

	while (source->in.size < sizeof(magic)) {
		ssize_t got = read_raw(source, source->chunk + source->in.size,
				       FIRST_READ - source->in.size);

		if (got <= 0)
			return (int)got;
		source->in.size += got;
	}
	memcpy(&magic, source->chunk, sizeof(magic));
	if (!rt_is_zstd_magic(magic))
		return 0;
	source->zstd = swap_spare(NULL) ?: ZSTD_createDCtx();
	if (!source->zstd)
		return -ENOMEM;
	ZSTD_DCtx_reset(source->zstd, ZSTD_reset_session_only);
	ZSTD_DCtx_setParameter(source->zstd, ZSTD_d_windowLogMax, source->window_log);
	return 0;
}

static int zstd_error(size_t result)
{
	switch (ZSTD_getErrorCode(result)) {
	case ZSTD_error_frameParameter_windowTooLarge:
		return -EFBIG;
	case ZSTD_error_memory_allocation:
		return -ENOMEM;
	default:
		return -EBADMSG;
	}
}

/* A zstd block at a time, because a call that fails does not say what it had unpacked. */
static ssize_t unpack(struct rt_source *source, void *data, size_t size)
{
	ZSTD_outBuffer out = { data, size, 0 };

	for (size_t wanted = 0;;) {
		ZSTD_inBuffer part = { source->chunk, MIN(source->in.size, source->in.pos + wanted),
				       source->in.pos };
		ssize_t got;

		wanted = ZSTD_decompressStream(source->zstd, &out, &part);
		if (ZSTD_isError(wanted))
			return source->fault = zstd_error(wanted);
		if (out.pos || part.pos > source->in.pos)
			source->fault = wanted ? -ENODATA : 0;
		source->in.pos = part.pos;
		source->unpacked |= out.pos;
		if (out.pos)
			return (ssize_t)out.pos;
		wanted = wanted ?: 1; /* another frame may follow */
		if (source->in.pos < source->in.size)
			continue;
		got = read_raw(source, source->chunk, CHUNK);
		if (got < 0)
			source->fault = 0;
		if (got <= 0)
			return got || source->unpacked ? got : source->fault;
		source->in = (ZSTD_inBuffer){ source->chunk, got, 0 };
	}
}

ssize_t rt_source_read(void *context, void *data, size_t size)
{
	struct rt_source *source = context;
	int err = source->sniffed ? 0 : sniff(source);

	source->sniffed = true;
	if (err)
		return err;
	if (source->zstd)
		return unpack(source, data, size);
	if (source->in.pos == source->in.size)
		return read_raw(source, data, size);
	size = MIN(size, source->in.size - source->in.pos);
	memcpy(data, source->chunk + source->in.pos, size);
	source->in.pos += size;
	return (ssize_t)size;
}

int rt_source_fault(const struct rt_source *source)
{
	return source->fault;
}

void rt_source_limit_window(struct rt_source *source, int log)
{
	source->window_log = log;
}

struct rt_progress rt_source_progress(const struct rt_source *source)
{
	return source->progress;
}

/* Returns how much the pipe has given in all. */
static ssize_t copy_pipe(struct rt_source *source, int fd)
{
	ssize_t total = (ssize_t)source->head.size, got = 0;
	int err = rt_write_all(fd, source->head.data, total);
	uint8_t *chunk = rt_buffer_extend(&source->head, CHUNK);

	if (!chunk)
		return -ENOMEM;
	for (; !err && (got = read_pipe(source->fd, chunk, CHUNK)) > 0; total += got)
		err = rt_write_all(fd, chunk, got);
	return got < 0 ? -errno : err ?: total;
}

/* Not O_TMPFILE, which some file systems lack. */
static int open_nameless(void)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/ringtrace-XXXXXX", secure_getenv("TMPDIR") ?: "/tmp");
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return -errno;
	unlink(path);
	return fd;
}

static int spool(struct rt_source *source)
{
	int fd = source->head.size == source->progress.done ? open_nameless() : -ESPIPE;
	ssize_t total;

	if (fd < 0)
		return fd;
	total = copy_pipe(source, fd);
	if (total < 0) {
		close(fd);
		return (int)total;
	}
	if (source->owned)
		close(source->fd);
	source->fd = fd;
	source->owned = true;
	source->start = 0;
	source->progress.total = total;
	return 0;
}

int rt_source_reopen(struct rt_source *source, struct rt_source **again)
{
	int err = source->start < 0 ? spool(source) : 0;

	err = err ?: rt_source_open_fd(again, source->fd);
	if (!err) {
		(*again)->start = source->start;
		(*again)->progress.total = source->progress.total;
	}
	return err;
}
