/* SPDX-License-Identifier: MIT */
/* Sockets in the file system: making them, removing them, and sweeping up after a crash. */
#pragma once

#include <sys/stat.h>

#include "user/base/unix_socket.h"

struct rt_socket_file {
	struct sockaddr_un address;
	struct stat file; /* so that only our own is removed */
};

/* These return a descriptor that does not block, or log why not and return -errno. */
int rt_listen(struct rt_socket_file *listener);
/* Listens in @folder under the name that clients look for. Sweeps it, if @forked only at times. */
int rt_listen_in(struct rt_socket_file *listener, const char *folder, bool forked);

void rt_socket_file_unlink(const struct rt_socket_file *listener);
