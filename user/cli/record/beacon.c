// SPDX-License-Identifier: MIT
/* The socket files by which programs find a recorder, one in each folder where they may look. */
#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/cli/record/record.h"
#include "user/ipc/name.h"

#define MAX_BEACONS 1024

struct beacon {
	int folder, listener;
	struct sockaddr_un name;
};

/* Removes what killed recorders left. */
static void sweep(const char *path)
{
	DIR *folder = opendir(path);
	struct rt_address address;
	struct sockaddr_un name;

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (rt_address_of_file(entry->d_name, &address) &&
		    rt_address_file(&address, path, &name))
			rt_ipc_remove_if_stale(&name, 0);
	closedir(folder);
}

/* For every user, as a descendant may have changed its own. A chmod() could be led astray. */
static int listen_at(const struct sockaddr_un *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), failed;
	mode_t mask;

	unshare(CLONE_FS); /* so that the other threads keep their mask */
	mask = umask(0111);
	failed = bind(fd, (const struct sockaddr *)name, sizeof(*name)) || listen(fd, SOMAXCONN);
	umask(mask);
	if (failed)
		close(fd);
	return failed ? -1 : fd;
}

int cli_beacon_add(struct nt_buffer *beacons, const struct rt_address *address, int folder)
{
	struct beacon beacon = { .folder = folder, .listener = -1 };
	char path[32];

	if (folder < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", folder);
	if (beacons->size < MAX_BEACONS * sizeof(beacon) &&
	    nt_buffer_reserve(beacons, sizeof(beacon)) &&
	    rt_address_file(address, path, &beacon.name))
		beacon.listener = listen_at(&beacon.name);
	if (beacon.listener < 0) {
		close(folder);
		return -1;
	}
	sweep(path);
	nt_put(beacons, &beacon, sizeof(beacon));
	return beacon.listener;
}

void cli_beacons_remove(struct nt_buffer *beacons)
{
	for (size_t at = 0; at < beacons->size; at += sizeof(struct beacon)) {
		const struct beacon *beacon = (const struct beacon *)(beacons->data + at);

		unlink(beacon->name.sun_path);
		close(beacon->listener);
		close(beacon->folder);
	}
	nt_buffer_free(beacons);
}
