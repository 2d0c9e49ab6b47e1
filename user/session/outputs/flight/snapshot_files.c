// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/log.h"
#include "user/session/outputs/flight/snapshot.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/private_file.h"
#include "user/session/outputs/scan.h"

#define NUMBER_ROOM 32
#define MAX_TRIES 16

static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

static int check_place(const char *path)
{
	char folder[PATH_MAX];
	struct stat file;

	if (strlen(path) + NUMBER_ROOM >= PATH_MAX)
		return -ENAMETOOLONG;
	if (!stat(path, &file) && !S_ISREG(file.st_mode))
		return S_ISDIR(file.st_mode) ? -EISDIR : -ESPIPE;
	snprintf(folder, sizeof(folder), "%.*s.", folder_length(path), path);
	return eaccess(folder, W_OK) ? -errno : 0;
}

int rt_album_open(struct rt_album *album)
{
	char path[PATH_MAX];
	int err = rt_path_expand(album->pattern, album->forked, path) ?: check_place(path);

	if (err == -ESPIPE || !strcmp(album->pattern, "-") || rt_is_stream(album->pattern))
		return rt_fail(
			-EINVAL,
			"a flight recorder saves its snapshots as files, not to %.500s; name a file",
			album->pattern);
	if (err)
		return rt_fail(
			err,
			"cannot save snapshots as %.500s: %s; name a file in a folder that you can write",
			path, rt_strerror(err));
	pthread_mutex_init(&album->lock, NULL);
	path[rt_path_stem(path)] = '\0';
	album->number = album->forked ? 0 : rt_scan_numbers(path).last;
	rt_shelf_open(&album->shelf, path, basename(album->pattern));
	return 0;
}

void rt_album_name(struct rt_album *album, char path[PATH_MAX])
{
	struct stat file;
	size_t stem;

	rt_path_expand(album->pattern, album->forked, path);
	stem = rt_path_stem(path);
	pthread_mutex_lock(&album->lock);
	do {
		if (++album->number > 1 || album->spooled)
			snprintf(path + stem, NUMBER_ROOM, ".%04lu" RT_EXTENSION, album->number);
	} while (!lstat(path, &file));
	pthread_mutex_unlock(&album->lock);
}

static int put_in_file(void *fd, const uint8_t *data, size_t size)
{
	return rt_write_all(*(int *)fd, data, size);
}

static int write_draft(const struct rt_album *album, const char *path,
		       const struct rt_snapshot *snapshot)
{
	int fd = rt_create_private(path, !album->spooled), err;

	if (fd < 0)
		return fd;
	err = rt_snapshot_write(snapshot, album->spooled && !album->arguments, put_in_file, &fd);
	return close(fd) && !err ? -errno : err;
}

int rt_album_save(struct rt_album *album, struct rt_snapshot *snapshot)
{
	char *path = snapshot->path, draft[PATH_MAX + 64];
	int err;

	snprintf(draft, sizeof(draft), "%.*s.ringtrace-%d-%lx", folder_length(path), path, gettid(),
		 rt_now());
	err = write_draft(album, draft, snapshot) ?: rt_rename_to_new(draft, path);
	for (int try = 0; err == -EEXIST && try < MAX_TRIES; try++) {
		rt_album_name(album, path);
		err = rt_rename_to_new(draft, path);
	}
	if (err) {
		unlink(draft);
		return err;
	}
	pthread_mutex_lock(&album->lock);
	rt_shelf_add(&album->shelf, path);
	pthread_mutex_unlock(&album->lock);
	return 0;
}

void rt_album_close(struct rt_album *album)
{
	rt_shelf_close(&album->shelf);
}
