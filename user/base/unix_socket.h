/* SPDX-License-Identifier: MIT */
/* Unix sockets, in the file system or abstract. Descriptors close on exec. Nothing allocates. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#define RT_ANY_USER ((uid_t)-1)

/* Returns the size of the address, or 0 if the name does not fit. */
socklen_t rt_unix_address(struct sockaddr_un *address, bool abstract, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Returns a descriptor that does not block, or -errno. */
int rt_unix_connect(const struct sockaddr_un *address, int type);
/* Returns a descriptor or -errno. A @mode of 0 is the default for its file. */
int rt_unix_listen(const struct sockaddr_un *address, int type, mode_t mode);
/* If the socket does not say, the pid is 0 and the ids are -1. */
struct ucred rt_unix_peer(int fd);
/* Removes the file of a socket that nobody listens at, if it is @owner's and has all of @modes. */
bool rt_unix_remove_stale(const struct sockaddr_un *address, uid_t owner, mode_t modes);
