// SPDX-License-Identifier: MIT
#include "user/base/descriptors.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* What a library prints must not land in a trace. */
static void plug_standard_streams(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDONLY);
	while (fd >= 0 && fd < STDERR_FILENO);
}

bool rt_descriptors_detach(int keep)
{
	if (close_range(keep + 1, ~0u, CLOSE_RANGE_UNSHARE))
		return false;
	if (keep > 0)
		close_range(0, keep - 1, 0);
	plug_standard_streams();
	return true;
}

bool rt_descriptors_detach_slowly(void)
{
	DIR *table = unshare(CLONE_FILES) ? NULL : opendir("/proc/thread-self/fd");

	if (!table)
		return false;
	for (const struct dirent *entry; (entry = readdir(table));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (entry->d_name[0] != '.' && fd != dirfd(table))
			close(fd);
	}
	closedir(table);
	plug_standard_streams();
	return true;
}
