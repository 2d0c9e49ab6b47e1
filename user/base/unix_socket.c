// SPDX-License-Identifier: MIT
#include "user/base/unix_socket.h"

#include <errno.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* An abstract name starts with a NUL, and every byte of it counts. */
static socklen_t size_of(const struct sockaddr_un *address)
{
	return *address->sun_path
		       ? sizeof(*address)
		       : offsetof(struct sockaddr_un, sun_path) + 1 +
				 strnlen(address->sun_path + 1, sizeof(address->sun_path) - 1);
}

socklen_t rt_unix_address(struct sockaddr_un *address, bool abstract, const char *format, ...)
{
	size_t room = sizeof(address->sun_path) - abstract, length;
	va_list arguments;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	va_start(arguments, format);
	length = vsnprintf(address->sun_path + abstract, room, format, arguments);
	va_end(arguments);
	return length < room ? size_of(address) : 0;
}

static int fail(int fd)
{
	int err = -errno;

	if (fd >= 0)
		close(fd);
	return err;
}

int rt_unix_connect(const struct sockaddr_un *address, int type)
{
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return fd < 0 || connect(fd, address, size_of(address)) ? fail(fd) : fd;
}

/* The file takes the mode that the socket has at bind(), so it is never more open than that. */
int rt_unix_listen(const struct sockaddr_un *address, int type, mode_t mode)
{
	int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);

	if (fd < 0 || (mode && fchmod(fd, mode)) || bind(fd, address, size_of(address)) ||
	    listen(fd, SOMAXCONN))
		return fail(fd);
	return fd;
}

struct ucred rt_unix_peer(int fd)
{
	struct ucred peer = { 0, (uid_t)-1, (gid_t)-1 };

	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}

bool rt_unix_remove_stale(const struct sockaddr_un *address, uid_t owner, mode_t modes)
{
	struct stat file;
	int fd;

	if (lstat(address->sun_path, &file) || !S_ISSOCK(file.st_mode) ||
	    (file.st_mode & modes) != modes || (owner != RT_ANY_USER && owner != file.st_uid))
		return false;
	/* A live socket refuses the wrong type with another error, and its server is not woken. */
	fd = rt_unix_connect(address, SOCK_DGRAM);
	if (fd >= 0)
		close(fd);
	return fd == -ECONNREFUSED && !unlink(address->sun_path);
}
