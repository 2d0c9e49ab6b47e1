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

#include "user/protocol/ipc/name.h"
#include "user/tools/cli/client/client.h"

#define LISTENING "00010000"

/* @listeners' pids are those in their names. */
static void read_listeners(struct rt_buffer *listeners, const char *path)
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
		rt_put(listeners, &socket, sizeof(socket));
	}
	if (file)
		fclose(file);
}

/* The list has one inode in each network namespace, and is read once for each. */
static const struct rt_buffer *listeners_near(struct rt_dict *networks, pid_t pid)
{
	static const struct rt_buffer none;
	uint32_t known = networks->count;
	struct stat file;
	char path[32];
	int index;

	snprintf(path, sizeof(path), "/proc/%d/net/unix", pid);
	index = stat(path, &file) ? -1
				  : rt_dict_intern(networks, &file.st_ino, sizeof(file.st_ino));
	if (index < 0)
		return &none;
	if ((uint32_t)index == known)
		read_listeners(rt_dict_value(networks, index), path);
	return rt_dict_value(networks, index);
}

static void add_own(struct rt_buffer *sockets, const struct rt_buffer *listeners, pid_t pid)
{
	pid_t inner = listeners->size ? rt_ipc_inner_pid(pid) ?: pid : 0;

	rt_for_each(struct cli_socket, listener, *listeners) {
		struct cli_socket socket = *listener;

		socket.pid = pid;
		if (listener->pid == inner)
			rt_put(sockets, &socket, sizeof(socket));
	}
}

void cli_sockets_list(struct rt_buffer *sockets, const struct rt_dict *pids)
{
	struct rt_dict networks = { .value_size = sizeof(struct rt_buffer) };

	for (uint32_t i = 0; i < pids->count; i++) {
		pid_t pid = *(const pid_t *)rt_dict_key(pids, i, NULL);
		const struct rt_buffer *theirs = listeners_near(&networks, pid);

		/* It may have left our network after it began to listen. */
		if (!theirs->size)
			theirs = listeners_near(&networks, getpid());
		add_own(sockets, theirs, pid);
	}
	for (uint32_t i = 0; i < networks.count; i++)
		rt_buffer_free(rt_dict_value(&networks, i));
	rt_dict_free(&networks);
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
	if (folder >= 0)
		close(folder);
	/* A process that is not dumpable hides its root, and one that called chroot() has left it.
	 */
	if (fd < 0)
		fd = open(path, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static int connect_to_file(int file, pid_t pid)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err;
	struct sockaddr_un to = { .sun_family = AF_UNIX };
	struct ucred peer;

	if (fd < 0)
		return -errno;
	snprintf(to.sun_path, sizeof(to.sun_path), "/proc/self/fd/%d", file);
	if (connect(fd, (struct sockaddr *)&to, sizeof(to)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }))
		err = -errno;
	else if (peer.pid != pid)
		err = -ESRCH;
	else
		return fd;
	close(fd);
	return err;
}

int cli_socket_connect(const struct cli_socket *socket)
{
	int file = cli_open_as(socket->pid, socket->path), fd;

	if (file < 0)
		return file;
	fd = connect_to_file(file, socket->pid);
	close(file);
	return fd;
}
