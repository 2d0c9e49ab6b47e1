// SPDX-License-Identifier: MIT
/* Finds the folder that `record --cgroup` means. */
#include <errno.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>

#include "user/base/log.h"
#include "user/tools/cli/record/record.h"

/* The type of the file system that holds the folder @path, or 0 if there is no such folder. */
static long resolve(const char *path, char folder[PATH_MAX])
{
	char inside[PATH_MAX + 2];
	struct statfs system;

	if (!realpath(path, folder))
		return 0;
	snprintf(inside, sizeof(inside), "%s/.", folder);
	return statfs(inside, &system) ? 0 : system.f_type;
}

static bool find_below_mounts(const char *name, char folder[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char path[2 * PATH_MAX];
	bool found = false;

	if (!mounts)
		return false;
	for (const struct mntent *mount; !found && (mount = getmntent(mounts));) {
		snprintf(path, sizeof(path), "%s/%s", mount->mnt_dir, name);
		found = strcmp(mount->mnt_type, "cgroup2") == 0 &&
			resolve(path, folder) == CGROUP2_SUPER_MAGIC;
	}
	endmntent(mounts);
	return found;
}

int cli_cgroup_find(const char *name, char folder[PATH_MAX])
{
	const char *bare = strncmp(name, "0::", 3) == 0 ? name + 3 : name;
	long type = resolve(name, folder);

	if (type == CGROUP2_SUPER_MAGIC || (*bare && find_below_mounts(bare, folder)))
		return 0;
	return rt_fail(
		-ENOENT,
		"--cgroup: '%s' %s; give a cgroup v2 folder, or the name after 0:: in /proc/PID/cgroup",
		name,
		type == CGROUP_SUPER_MAGIC ? "is of cgroup v1"
		: type			   ? "is not a cgroup"
					   : "is no folder and no cgroup");
}
