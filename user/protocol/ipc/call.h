/* SPDX-License-Identifier: MIT */
/* One connection: a command, its reply, and perhaps a stream. Nothing here blocks. */
#pragma once

#include "user/protocol/ipc/descriptors.h"
#include "user/protocol/ipc/message.h"

struct rt_call {
	int fd;
	struct rt_ipc_message request;
	int fds[RT_MAX_PASSED_FDS]; /* that came with it, or -1; closed with the call */
	struct rt_buffer reply;	    /* begun as an OK */
	uintptr_t session;	    /* set by whoever serves it, to keep the connection */
	struct rt_buffer received;
	bool answered;
};

/* Takes over @fd. False, and closed again, unless the peer is our own user or root. */
bool rt_call_open(struct rt_call *call, int fd);
/* 0 once the request is whole, -EAGAIN until then, and another error if it never will be. */
int rt_call_receive(struct rt_call *call);
/* Sends the reply, or the error @code in its place, unless one has been sent. */
void rt_call_answer(struct rt_call *call, uint32_t code);
void rt_call_close(struct rt_call *call);
