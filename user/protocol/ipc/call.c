// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/call.h"

#include <sys/auxv.h>

#include "user/base/log.h"
#include "user/base/unix_socket.h"

/* Whoever starts a set-id program, or one with file capabilities, must not see into it. */
static bool is_trusted(uid_t uid)
{
	return uid == 0 || (uid == geteuid() && !getauxval(AT_SECURE));
}

bool rt_call_open(struct rt_call *call, int fd)
{
	struct ucred peer = rt_unix_peer(fd);

	*call = (struct rt_call){ .fd = fd };
	memset(call->fds, -1, sizeof(call->fds));
	if (is_trusted(peer.uid))
		return true;
	rt_log(RINGTRACE_WARNING,
	       "user %u may not trace this program; run the tool as the program's user, or as root",
	       peer.uid);
	rt_call_answer(call, RT_IPC_ACCESS_DENIED);
	rt_call_close(call);
	return false;
}

static int receive_some(struct rt_call *call, size_t most)
{
	struct iovec room = { rt_buffer_extend(&call->received, most), most };
	int fds[RT_MAX_PASSED_FDS];
	ssize_t size;

	if (!room.iov_base)
		return -ENOMEM;
	size = rt_ipc_receive_with(call->fd, &room, 1, fds, &(int){ MSG_DONTWAIT });
	call->received.size -= most - (size > 0 ? size : 0);
	if (*call->fds < 0)
		memcpy(call->fds, fds, sizeof(fds));
	else
		rt_ipc_close_all(fds);
	return size > 0 ? 0 : (int)size ?: -ECONNRESET;
}

int rt_call_receive(struct rt_call *call)
{
	for (;;) {
		int missing =
			rt_ipc_parse(call->received.data, call->received.size, &call->request);
		int err = missing > 0 ? receive_some(call, missing) : missing;

		if (missing < 0)
			rt_call_answer(call,
				       err == -EPROTO ? RT_IPC_UNKNOWN_MAGIC : RT_IPC_BAD_ENCODING);
		if (!missing)
			rt_ipc_begin(&call->reply, RT_IPC_OK);
		if (err || !missing)
			return err;
	}
}

/* An empty socket takes the largest message whole. */
void rt_call_answer(struct rt_call *call, uint32_t code)
{
	struct rt_buffer *reply = &call->reply;

	if (call->answered)
		return;
	call->answered = true;
	if (!code && rt_ipc_end(reply))
		code = RT_IPC_FAIL;
	if (code) {
		rt_ipc_begin(reply, RT_IPC_ERROR);
		rt_put_uint(reply, code, sizeof(code));
	}
	/* No stream may follow anything but a whole OK. */
	if (rt_ipc_end(reply) || rt_ipc_send(call->fd, reply->data, reply->size, NULL, 0) ||
	    (code && call->session))
		shutdown(call->fd, SHUT_RDWR);
}

void rt_call_close(struct rt_call *call)
{
	close(call->fd);
	rt_ipc_close_all(call->fds);
	rt_buffer_free(&call->received);
	rt_buffer_free(&call->reply);
}
