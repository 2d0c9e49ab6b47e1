// SPDX-License-Identifier: MIT
#include "user/session/outputs/path.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "nettrace/write/definitions.h"
#include "user/base/address.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/private_file.h"

#define MAX_TRIES 16
/* A named pipe's reader is often started at the same moment as we are. */
#define READER_WAIT_MS 2000

pid_t rt_path_pid;

void rt_path_time(char text[RT_TIME_SIZE])
{
	struct nt_date date = nt_date(
		&(struct timespec){ .tv_sec = (time_t)(rt_time(CLOCK_REALTIME) / RT_SECOND) });

	snprintf(text, RT_TIME_SIZE, "%04u%02u%02uT%02u%02u%02uZ", date.year % 10000,
		 date.month % 100, date.day % 100, date.hour % 100, date.minute % 100,
		 date.second % 100);
}

static int expand(const char *pattern, char path[PATH_MAX])
{
	char time[RT_TIME_SIZE];
	size_t at = 0;

	rt_path_time(time);
	for (; *pattern && at < PATH_MAX - 32; pattern++) {
		if (!strncasecmp(pattern, "{pid}", 5)) {
			at += snprintf(path + at, 32, "%d", rt_path_pid ?: getpid());
			pattern += 4;
		} else if (!strncasecmp(pattern, "{time}", 6)) {
			at = stpcpy(path + at, time) - path;
			pattern += 5;
		} else {
			path[at++] = *pattern;
		}
	}
	path[at] = '\0';
	path[rt_without_line_end(path).length] = '\0';
	return *pattern ? -ENAMETOOLONG : 0;
}

/* The first @length bytes of @path, less @ending if they have it. */
static size_t without(const char *path, size_t length, const char *ending)
{
	size_t size = strlen(ending);

	return length > size && !strncasecmp(path + length - size, ending, size) ? length - size
										 : length;
}

bool rt_path_is_packed(const char *name)
{
	size_t length = rt_without_line_end(name).length;

	return without(name, length, RT_PACKED_ENDING) < length && !rt_is_stream(name);
}

const char *rt_path_extension(const char *name)
{
	return rt_path_is_packed(name) ? RT_EXTENSION RT_PACKED_ENDING : RT_EXTENSION;
}

size_t rt_path_stem(const char *path)
{
	return without(path, without(path, strlen(path), RT_PACKED_ENDING), RT_EXTENSION);
}

int rt_path_number(char path[PATH_MAX], const char *stem, uint64_t number, const char *name)
{
	int length = snprintf(path, PATH_MAX, "%s.%04lu%s", stem, number, rt_path_extension(name));

	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

bool rt_path_step(const char *path, int step, char other[PATH_MAX])
{
	int end = (int)rt_path_stem(path), at = end;

	while (at && path[at - 1] >= '0' && path[at - 1] <= '9')
		at--;
	snprintf(other, PATH_MAX, "%.*s%0*llu%s", at, path, MIN(end - at, 4),
		 strtoull(path + at, NULL, 10) + step, rt_path_extension(path));
	return at < end;
}

int rt_path_add_pid(char path[PATH_MAX])
{
	size_t length = rt_path_stem(path);

	length += snprintf(path + length, PATH_MAX - length, ".%d%s", rt_path_pid ?: getpid(),
			   rt_path_extension(path));
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

/*
 * O_CREAT is for a link whose target is missing, and lets fs.protected_regular refuse a file that
 * another user has planted in /tmp.
 */
static int open_existing(const char *path)
{
	int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
	int fd = open(path, O_WRONLY | O_CREAT | flags, RT_PRIVATE_MODE);

	/* Another user's earlier trace can still be renamed. */
	if (fd < 0 && errno == EACCES) {
		fd = open(path, access(path, R_OK) ? O_PATH | O_CLOEXEC : O_RDONLY | flags);
		errno = EACCES;
	}
	return fd < 0 ? -errno : fd;
}

static int open_output(const char *path)
{
	int fd = rt_create_private(path, true);

	if (fd != -EEXIST)
		return fd;
	for (int waited = 0; (fd = open_existing(path)) == -ENXIO && waited < READER_WAIT_MS;
	     waited += 10)
		usleep(10000);
	return fd;
}

enum rt_content rt_path_content(const char *path)
{
	static const char zstd[] = "\x28\xb5\x2f\xfd";
	char start[RT_STORED_HEAD + sizeof(NT_MAGIC)] = "";
	struct stat file;
	ssize_t size;

	if (stat(path, &file) || (S_ISREG(file.st_mode) && !file.st_size))
		return RT_NOTHING;
	if (!S_ISREG(file.st_mode))
		return RT_OTHER;
	size = rt_read_file(path, start, sizeof(start));
	if (size > 0 && (rt_begins_trace(start, size) || !strncmp(start, NT_MAGIC, size)))
		return RT_TRACE;
	/* Only its name tells of another user's, or of one that another tool compressed. */
	if (size == -EACCES || !memcmp(start, zstd, strlen(zstd)))
		return strcasestr(basename(path), RT_EXTENSION) ? RT_TRACE : RT_OTHER;
	return memcmp(start, ELFMAG, SELFMAG) ? RT_OTHER : RT_PROGRAM;
}

bool rt_path_in_use(const char *path)
{
	struct stat file;
	int fd =
		stat(path, &file) || !S_ISREG(file.st_mode) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;

	if (fd >= 0)
		close(fd);
	return locked;
}

/* Two writers would garble a pipe. Unlike flock(), this lock tells users of one descriptor apart.
 */
static int claim_stream(int fd, const struct stat *opened)
{
	struct flock whole = { .l_type = F_WRLCK };

	return !S_ISCHR(opened->st_mode) && fcntl(fd, F_SETLK, &whole) && errno == EAGAIN ? -EBUSY
											  : 0;
}

/* -EAGAIN if @path is now free. -EEXIST if that would cost another file, which is left in @path. */
static int set_aside(char path[PATH_MAX], const struct stat *opened)
{
	char real[PATH_MAX], old[PATH_MAX + sizeof(".old")];
	struct stat named;

	if (!realpath(path, real))
		return -errno;
	snprintf(old, sizeof(old), "%s.old", real);
	if (rt_path_content(real) > RT_TRACE)
		return -EEXIST;
	if (rt_path_content(old) > RT_TRACE) {
		snprintf(path, PATH_MAX, "%.*s", PATH_MAX - 1, old);
		return -EEXIST;
	}
	if (rename(real, old))
		return -errno;
	/* A path such as /dev/fd/3 follows its file. */
	if (stat(path, &named) || named.st_ino != opened->st_ino)
		return -EAGAIN;
	rename(old, real);
	return -ENOTSUP;
}

/* 0 if @fd is ours to write, -EAGAIN if @path is worth another try. */
static int claim(int fd, char path[PATH_MAX], bool *is_file)
{
	bool writable = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
	struct stat opened, named;

	if (fstat(fd, &opened))
		return -errno;
	*is_file = S_ISREG(opened.st_mode);
	if (S_ISBLK(opened.st_mode))
		return -EEXIST;
	if (!*is_file)
		return writable ? claim_stream(fd, &opened) : -EACCES;
	if (flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return rt_path_add_pid(path) ?: -EAGAIN;
	/* Somebody may have written and renamed it before we had the lock. */
	if (stat(path, &named) || named.st_ino != opened.st_ino)
		return -EAGAIN;
	if (!writable || named.st_size)
		return set_aside(path, &opened);
	/* An empty file that was prepared for a group stays so; one that all can read does not. */
	if (named.st_mode & S_IROTH)
		fchmod(fd, RT_PRIVATE_MODE);
	return 0;
}

const char *rt_path_remedy(int err)
{
	switch (err) {
	case -ENOENT:
		return "create its folder first";
	case -EACCES:
	case -EROFS:
		return "choose a file and a folder that you can write";
	case -EEXIST:
		return "it is not a trace, so move it away or choose another path";
	case -EISDIR:
		return "name a file in that folder";
	case -EBUSY:
		return "another trace is going there, so choose a file";
	case -ENXIO:
		return "start the pipe's reader first";
	case -EPIPE:
		return "its reader has gone";
	case -ETIMEDOUT:
		return "its reader has stalled or is too slow";
	case -EBADF:
		return "the program closed it; allow the close_range system call, which keeps our descriptors apart";
	case -EFBIG:
		return "raise the file size limit (ulimit -f)";
	case -ENOMEM:
		return "raise the memory limit";
	case -EMFILE:
		return "raise the limit on files (ulimit -n)";
	case -ENOSPC:
	case -EDQUOT:
		return "free some space or choose another path";
	default:
		return "choose another path";
	}
}

static int open_standard_output(char path[PATH_MAX])
{
	struct stat opened;
	int err = fstat(STDOUT_FILENO, &opened) ? -errno : claim_stream(STDOUT_FILENO, &opened);

	snprintf(path, PATH_MAX, "-");
	return err ? rt_fail(err, "cannot write standard output: %s; %s", rt_strerror(err),
			     err == -EBADF ? "choose another path" : rt_path_remedy(err))
		   : STDOUT_FILENO;
}

int rt_path_expand(const char *pattern, bool forked, char path[PATH_MAX])
{
	int err = expand(pattern, path);

	return !err && forked && !strcasestr(pattern, "{pid}") ? rt_path_add_pid(path) : err;
}

int rt_path_open(const char *pattern, bool forked, char path[PATH_MAX], bool *is_file)
{
	int err = rt_path_expand(pattern, forked, path);

	if (!strcmp(pattern, "-"))
		return open_standard_output(path);
	for (int try = 0; try < MAX_TRIES && (!err || err == -EAGAIN); try++) {
		int fd = open_output(path);

		err = fd < 0 ? fd : claim(fd, path, is_file);
		if (!err && !fcntl(fd, F_SETFL, 0))
			return fd;
		if (fd >= 0)
			close(fd);
	}
	err = err ?: -EIO;
	return rt_fail(err, "cannot write %.500s: %s; %s", path, rt_strerror(err),
		       rt_path_remedy(err));
}
