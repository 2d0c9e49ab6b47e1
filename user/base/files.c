// SPDX-License-Identifier: MIT
#include "user/base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

int rt_write_all(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, at, size));

		if (written < 0)
			return -errno;
		at += written;
		size -= written;
	}
	return 0;
}

int rt_sync_folder(int at, const char *path)
{
	int fd = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), err;

	if (fd < 0)
		return -errno;
	err = fsync(fd) ? -errno : 0;
	close(fd);
	return err;
}

int rt_make_path(const char *path, mode_t mode)
{
	const char *parent = dirname(strdupa(path));
	int err = mkdir(path, mode) ? -errno : 0;

	if (err == -ENOENT && strcmp(parent, path) != 0)
		err = rt_make_path(parent, mode) ?: mkdir(path, mode) ? -errno : 0;
	if (err)
		return err == -EEXIST ? 0 : err;
	err = rt_sync_folder(AT_FDCWD, parent);
	/* A drop box, as /var/spool may be, or a file system that cannot sync a folder. */
	return err == -EACCES || err == -EINVAL ? 0 : err;
}

int rt_rename_to_new(const char *from, const char *to)
{
	if (!renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE))
		return 0;
	/* NFS has links instead. */
	return errno != EINVAL || link(from, to) || unlink(from) ? -errno : 0;
}

bool rt_is_file(const char *path, const struct stat *file)
{
	struct stat found;

	return !stat(path, &found) && found.st_dev == file->st_dev && found.st_ino == file->st_ino;
}

uint64_t rt_allow_many_files(void)
{
	struct rlimit files = { 0 };

	if (!getrlimit(RLIMIT_NOFILE, &files))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	return files.rlim_max;
}
