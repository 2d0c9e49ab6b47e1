/* SPDX-License-Identifier: MIT */
/* Messages on Unix sockets that carry descriptors. None of these raises a signal or allocates. */
#pragma once

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RT_MAX_PASSED_FDS 3

union rt_fd_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(RT_MAX_PASSED_FDS * sizeof(int))];
};

/* Never waits. Returns the size that was sent, or -errno. */
static inline ssize_t rt_ipc_send_parts(int fd, struct msghdr message, const int *fds, size_t count)
{
	union rt_fd_control control = { .room = "" };
	ssize_t sent;

	if (count) {
		control.header =
			(struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
	}
	message.msg_control = &control;
	message.msg_controllen = count ? CMSG_SPACE(count * sizeof(int)) : 0;
	sent = sendmsg(fd, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
	return sent < 0 ? -errno : sent;
}

/* Likewise, but 0 once all is sent. */
static inline int rt_ipc_send(int fd, const void *data, size_t size, const int *fds, size_t count)
{
	struct iovec part = { (void *)data, size };
	ssize_t sent = rt_ipc_send_parts(fd, (struct msghdr){ .msg_iov = &part, .msg_iovlen = 1 },
					 fds, count);

	return sent < 0 ? (int)sent : (size_t)sent < size ? -ENOBUFS : 0;
}

/*
 * As recvmsg(), but returns -errno, and gives the message's flags back in @flags. The descriptors
 * that came are in @fds, and the others -1. The kernel closes those that have no room.
 */
static inline ssize_t rt_ipc_receive_with(int fd, struct iovec *parts, size_t count,
					  int fds[RT_MAX_PASSED_FDS], int *flags)
{
	union rt_fd_control control = { .room = "" };
	struct msghdr message = { NULL,	 0,	   parts,
				  count, &control, CMSG_LEN(RT_MAX_PASSED_FDS * sizeof(int)),
				  0 };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &message, *flags | MSG_CMSG_CLOEXEC));

	memset(fds, -1, RT_MAX_PASSED_FDS * sizeof(int));
	if (control.header.cmsg_type == SCM_RIGHTS)
		memcpy(fds, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	*flags = message.msg_flags;
	return size < 0 ? -errno : size;
}

/* Likewise, but -EMFILE if descriptors were left out. */
static inline ssize_t rt_ipc_receive(int fd, struct iovec *parts, size_t count,
				     int fds[RT_MAX_PASSED_FDS])
{
	int flags = 0;
	ssize_t size = rt_ipc_receive_with(fd, parts, count, fds, &flags);

	return flags & MSG_CTRUNC ? -EMFILE : size;
}

static inline void rt_ipc_close_all(const int fds[RT_MAX_PASSED_FDS])
{
	for (int i = 0; i < RT_MAX_PASSED_FDS && fds[i] >= 0; i++)
		close(fds[i]);
}
