// SPDX-License-Identifier: MIT
#include "user/library/diagnostics/listener.h"

#include <errno.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/protocol/ipc/name.h"

/* The sticky bit means nothing on a socket. It tells ours from those of .NET, which we leave. */
#define MODE (S_ISVTX | S_IRUSR | S_IWUSR)
/* Processes of different PID namespaces can have the same pid and start time. */
#define MAX_NAMESAKES 256

/* One system call is enough to pass over a live socket, which refuses a datagram's connection. */
static void sweep(const char *folder)
{
	int probe = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	struct rt_ipc_name name;

	rt_each_entry(entry, entries, opendir(folder))
		if (entry->d_type != DT_LNK && rt_ipc_parse_name(entry->d_name, &name) &&
		    !rt_ipc_address(&address, folder, name) &&
		    connect(probe, &address, sizeof(address)) && errno != EPROTOTYPE)
			rt_unix_remove_stale(&address, geteuid(), S_ISVTX);
	close(probe);
}

/* If each of many children looked at all the others' sockets, that would take seconds. */
static bool is_turn_of_child(const char *folder)
{
	struct stat file;

	return !stat(folder, &file) && rt_now() / 1024 % (1 + file.st_size / 1024) == 0;
}

static int bind_and_listen(struct rt_socket_file *listener)
{
	int fd = rt_unix_listen(&listener->address, SOCK_STREAM | SOCK_NONBLOCK, MODE);

	if (fd >= 0)
		lstat(listener->address.sun_path, &listener->file);
	return fd;
}

int rt_listen(struct rt_socket_file *listener)
{
	int fd;

	rt_unix_remove_stale(&listener->address, geteuid(), S_ISVTX);
	fd = bind_and_listen(listener);
	if (fd < 0)
		rt_log(RINGTRACE_WARNING,
		       "cannot listen at %s: %s; give DOTNET_DiagnosticPorts another path",
		       listener->address.sun_path, rt_strerror(fd));
	return fd;
}

int rt_listen_in(struct rt_socket_file *listener, const char *folder, bool forked)
{
	struct rt_ipc_name name = { getpid(), rt_stat_field(0, RT_STAT_START_TIME) };
	int fd = -EADDRINUSE;

	if (!forked || is_turn_of_child(folder))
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
	if (rt_is_file(listener->address.sun_path, &listener->file))
		unlink(listener->address.sun_path);
}
