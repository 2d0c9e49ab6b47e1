// SPDX-License-Identifier: MIT
/* Names a flight recorder's snapshots, and saves them as files. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/address.h"
#include "user/base/files.h"
#include "user/base/log.h"
#include "user/base/system.h"
#include "user/session/outputs/flight/snapshot.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/private_file.h"
#include "user/session/outputs/scan.h"

#define NUMBER_ROOM 40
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

int rt_snapshot_files_open(struct rt_snapshot_files *files)
{
	char path[PATH_MAX];
	int err = rt_path_expand(files->config->name, files->forked, path) ?: check_place(path);

	if (err == -ESPIPE || !strcmp(files->config->name, "-") ||
	    rt_is_stream(files->config->name))
		return rt_fail(
			-EINVAL,
			"a flight recorder saves its snapshots as files, not to %.500s; name a file",
			files->config->name);
	if (err)
		return rt_fail(
			err,
			"cannot save snapshots as %.500s: %s; name a file in a folder that you can write",
			path, rt_strerror(err));
	if (rt_path_is_packed(path) && rt_packer_check(path))
		return -ELIBACC;
	pthread_mutex_init(&files->lock, NULL);
	path[rt_path_stem(path)] = '\0';
	files->number = files->forked ? 0 : rt_scan_numbers(path, files->config->name).last;
	rt_retention_open(&files->retention, path, files->config);
	return 0;
}

void rt_snapshot_files_name(struct rt_snapshot_files *files, char path[PATH_MAX])
{
	struct stat file;
	size_t stem;

	rt_path_expand(files->config->name, files->forked, path);
	stem = rt_path_stem(path);
	pthread_mutex_lock(&files->lock);
	do {
		if (++files->number > 1 || files->config->spooled)
			snprintf(path + stem, NUMBER_ROOM, ".%04lu%s", files->number,
				 rt_path_extension(files->config->name));
	} while (!lstat(path, &file));
	pthread_mutex_unlock(&files->lock);
}

struct draft {
	int fd;
	bool packed;
	struct rt_packer packer;
};

static int put_in_draft(void *context, const uint8_t *data, size_t size)
{
	struct draft *draft = context;

	return draft->packed ? rt_pack_file(&draft->packer, draft->fd, data, size)
			     : rt_write_all(draft->fd, data, size);
}

static int write_draft(const struct rt_output_config *config, const char *path,
		       const struct rt_snapshot *snapshot)
{
	struct draft draft = { rt_create_private(path, !config->spooled),
			       .packed = rt_path_is_packed(config->name) };
	int err;

	if (draft.fd < 0)
		return draft.fd;
	err = rt_snapshot_write(snapshot, config->spooled && !config->arguments, put_in_draft,
				&draft);
	rt_packer_free(&draft.packer);
	return close(draft.fd) && !err ? -errno : err;
}

int rt_snapshot_files_save(struct rt_snapshot_files *files, struct rt_snapshot *snapshot)
{
	char *path = snapshot->path, draft[PATH_MAX + 64];
	int err;

	snprintf(draft, sizeof(draft), "%.*s.ringtrace-%d-%lx", folder_length(path), path, gettid(),
		 rt_now());
	err = write_draft(files->config, draft, snapshot) ?: rt_rename_to_new(draft, path);
	for (int try = 0; err == -EEXIST && try < MAX_TRIES; try++) {
		rt_snapshot_files_name(files, path);
		err = rt_rename_to_new(draft, path);
	}
	if (err) {
		unlink(draft);
		return err;
	}
	pthread_mutex_lock(&files->lock);
	rt_retention_add(&files->retention, path);
	pthread_mutex_unlock(&files->lock);
	return 0;
}
