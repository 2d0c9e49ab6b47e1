// SPDX-License-Identifier: MIT
/*
 * Finds diagnostic sockets in the kernel's list of those that listen, so a stale file is never
 * seen, and nobody's TMPDIR needs to be known.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/base/map.h"
#include "user/profiler/scope/members.h"
#include "user/protocol/ipc/name.h"
#include "user/tools/cli/client/client.h"

#define LISTENING "00010000"

typedef rt_map(cli_sockets) networks;

/* @listeners' pids are those in their names. */
static void read_listeners(cli_sockets *listeners, const char *path)
{
	FILE *file = fopen(path, "re");
	char line[512];

	while (file && fgets(line, sizeof(line), file)) {
		struct cli_socket socket = { 0 };
		struct rt_ipc_name name;
		char inode[24];

		if (sscanf(line, "%*s %*s %*s " LISTENING " %*s %*s %23s %107[^\n]", inode,
			   socket.path) != 2 ||
		    !rt_ipc_parse_name(socket.path, &name))
			continue;
		socket.inode = strtoull(inode, NULL, 10);
		socket.pid = name.pid;
		rt_push(listeners, socket);
	}
	if (file)
		fclose(file);
}

/* The list has one inode in each network namespace, and is read once for each. */
static cli_sockets *listeners_near(networks *known, pid_t pid)
{
	static cli_sockets none;
	uint32_t count = known->dict.count;
	cli_sockets *listeners;
	struct stat file;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/net/unix", pid);
	listeners = stat(path, &file) ? NULL : rt_map_put(known, &file.st_ino, sizeof(file.st_ino));
	if (listeners && known->dict.count > count)
		read_listeners(listeners, path);
	return listeners ?: &none;
}

static void add_own(cli_sockets *sockets, networks *known, pid_t pid)
{
	cli_sockets *listeners = listeners_near(known, pid);
	pid_t inner;

	/* It may have left our network after it began to listen. */
	if (!rt_count(listeners))
		listeners = listeners_near(known, getpid());
	inner = rt_count(listeners) ? rt_ipc_inner_pid(pid) ?: pid : 0;
	rt_each(listener, listeners)
		if (listener->pid == inner && rt_push(sockets, *listener))
			rt_last(sockets)->pid = pid;
}

cli_sockets cli_sockets_of(struct rt_dict pids)
{
	cli_sockets sockets = { 0 };
	networks known = { 0 };

	for (uint32_t i = 0; i < pids.count; i++)
		add_own(&sockets, &known, rt_members_at(&pids, i));
	rt_map_each(listeners, &known)
		rt_vector_free(listeners);
	rt_dict_free(&known.dict);
	rt_dict_free(&pids);
	return sockets;
}

int cli_open_as(pid_t pid, const char *path)
{
	/* Its symbolic links are followed from its root, and not from ours. */
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = *path == '/' ? RESOLVE_IN_ROOT : 0 };
	char start[32];
	int folder, fd;

	snprintf(start, sizeof(start), "/proc/%d/%s", pid, *path == '/' ? "root" : "cwd");
	folder = open(start, O_PATH | O_CLOEXEC);
	fd = folder < 0 ? -1 : (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
	close(folder);
	/* One that is not dumpable hides its root, and one that called chroot() has left it. */
	if (fd < 0)
		fd = open(path, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int cli_socket_connect(const struct cli_socket *socket)
{
	int file = cli_open_as(socket->pid, socket->path), fd;
	struct sockaddr_un to;

	if (file < 0)
		return file;
	rt_unix_address(&to, false, "/proc/self/fd/%d", file);
	fd = rt_unix_connect(&to, SOCK_STREAM);
	close(file);
	if (fd < 0 || rt_unix_peer(fd).pid == socket->pid)
		return fd;
	close(fd);
	return -ESRCH;
}
