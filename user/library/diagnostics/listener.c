// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/listener.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/protocol/ipc/name.h"

/* The sticky bit means nothing on a socket. It tells ours from those of .NET, which we leave. */
#define MODE (S_ISVTX | S_IRUSR | S_IWUSR)
#define BACKLOG 128
/* Processes of different PID namespaces can have the same pid and start time. */
#define MAX_NAMESAKES 256

static void sweep(const char *folder)
{
	DIR *entries = opendir(folder);
	struct sockaddr_un address;
	struct rt_ipc_name name;

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		if (rt_ipc_parse_name(entry->d_name, &name) &&
		    !rt_ipc_address(&address, folder, name))
			rt_ipc_remove_if_stale(&address, S_ISVTX);
	closedir(entries);
}

/* The file takes the mode that the socket has at bind(), so it is never open to others. */
static int bind_and_listen(struct rt_socket_file *listener)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err;
	struct stat file;

	if (fd < 0)
		return -errno;
	if (!fchmod(fd, MODE) && !bind(fd, &listener->address, sizeof(listener->address)) &&
	    !listen(fd, BACKLOG) && !lstat(listener->address.sun_path, &file)) {
		listener->device = file.st_dev;
		listener->inode = file.st_ino;
		return fd;
	}
	err = -errno;
	close(fd);
	return err;
}

int rt_listen(struct rt_socket_file *listener)
{
	int fd;

	rt_ipc_remove_if_stale(&listener->address, S_ISVTX);
	fd = bind_and_listen(listener);
	if (fd < 0)
		rt_log(RINGTRACE_WARNING,
		       "cannot listen at %s: %s; give DOTNET_DiagnosticPorts another path",
		       listener->address.sun_path, rt_strerror(fd));
	return fd;
}

int rt_listen_in(struct rt_socket_file *listener, const char *folder)
{
	struct rt_ipc_name name = { getpid(), rt_stat_field(0, RT_STAT_START_TIME) };
	int fd = -EADDRINUSE;

	sweep(folder);
	for (int i = 0; i < MAX_NAMESAKES && fd == -EADDRINUSE; i++, name.key++)
		fd = rt_ipc_address(&listener->address, folder, name) ?: bind_and_listen(listener);
	if (fd < 0)
		rt_log(RINGTRACE_WARNING,
		       "no diagnostic socket in %.500s: %s; set TMPDIR to a writable folder with a path of at most 60 bytes, or RINGTRACE_DIAGNOSTICS=0",
		       folder, rt_strerror(fd));
	return fd;
}

void rt_socket_file_unlink(const struct rt_socket_file *listener)
{
	struct stat file;

	if (!lstat(listener->address.sun_path, &file) && file.st_dev == listener->device &&
	    file.st_ino == listener->inode)
		unlink(listener->address.sun_path);
}
