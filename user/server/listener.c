// SPDX-License-Identifier: MIT
#include "user/server/listener.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "user/ipc/name.h"
#include "user/session/log.h"

/* The sticky bit means nothing on a socket. It tells ours from those of .NET, which we leave. */
#define MODE (S_ISVTX | S_IRUSR | S_IWUSR)
#define BACKLOG 128
/* Processes of different PID namespaces can have the same pid and start time. */
#define MAX_NAMESAKES 256

/* A live socket refuses a connection of the wrong type in another way, and its server sleeps on. */
static bool is_dead(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool dead = fd >= 0 && connect(fd, address, sizeof(*address)) && errno == ECONNREFUSED;

	if (fd >= 0)
		close(fd);
	return dead;
}

static void remove_if_stale(const struct sockaddr_un *address)
{
	struct stat file;

	if (!lstat(address->sun_path, &file) && S_ISSOCK(file.st_mode) && file.st_mode & S_ISVTX &&
	    file.st_uid == geteuid() && is_dead(address))
		unlink(address->sun_path);
}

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
			remove_if_stale(&address);
	closedir(entries);
}

/* The file takes the mode that the socket has at bind(), so it is never open to others. */
static int bind_and_listen(struct rt_listener *listener)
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

int rt_listen(struct rt_listener *listener)
{
	int fd;

	remove_if_stale(&listener->address);
	fd = bind_and_listen(listener);
	if (fd < 0)
		rt_log(RINGTRACE_WARNING,
		       "cannot listen at %s: %s; give DOTNET_DiagnosticPorts another path",
		       listener->address.sun_path, rt_strerror(fd));
	return fd;
}

int rt_listen_in(struct rt_listener *listener, const char *folder)
{
	struct rt_ipc_name name = { getpid(), rt_ipc_start_time(0) };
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

void rt_listener_unlink(const struct rt_listener *listener)
{
	struct stat file;

	if (!lstat(listener->address.sun_path, &file) && file.st_dev == listener->device &&
	    file.st_ino == listener->inode)
		unlink(listener->address.sun_path);
}
