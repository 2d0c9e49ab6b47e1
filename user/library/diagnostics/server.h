/* SPDX-License-Identifier: MIT */
/*
 * The diagnostic server: .NET's protocol on Unix sockets. Its threads have a descriptor table of
 * their own, and sleep until a client comes. Calls come from one thread at a time.
 */
#pragma once

#include "user/protocol/ipc/call.h"

/* What the server needs of the library. Both functions run on the server's threads. */
struct rt_server_host {
	/* Serves what the server itself does not. Returns 0 or the protocol's error code. */
	uint32_t (*serve)(struct rt_call *call);
	/* The connection that carried @session is gone. */
	void (*hang_up)(uintptr_t session);
};

/* Returns once the sockets are there, or false if there is none. Block signals first. */
bool rt_server_start(const struct rt_server_host *host);

/* Asks for the end. It comes once the host's functions have returned, and wakes the supervisor. */
void rt_server_stop(void);
bool rt_server_stopped(void);
void rt_server_join(void);
