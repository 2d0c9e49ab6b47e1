/* SPDX-License-Identifier: MIT */
/*
 * Decides when the diagnostic server runs: from ringtrace_init() on, a moment after a fork, and not
 * during unshare(). But for the first two, call these under the control lock.
 */
#pragma once

#include "user/library/control.h"

/* False under RINGTRACE_DIAGNOSTICS=0. */
bool rt_live_is_allowed(void);
/* Before ringtrace_init() takes the lock. */
void rt_live_prepare(void);
/* Starts the server, unless it is turned off. If that is true, the supervisor is needed. */
bool rt_live_open(void);
/* Holds the program back while a port asks for that. */
void rt_live_await_resume(struct rt_caller *caller);
/* Whether clients are served. */
bool rt_live_is_open(void);

/* Stops the server, and leaves the clients' sessions little time once they are closed. */
void rt_live_close(void);
/* Closes the clients' sessions, with little time to finish. Says whether all are gone. */
bool rt_live_end_clients(void);
/* Waits, not for long, until the sockets are gone. */
void rt_live_await_close(struct rt_caller *caller);

/* Stops the server, which the supervisor starts again a moment later. Says whether it is gone. */
bool rt_live_pause(void);

/* For the supervisor. Returns how long it may sleep, or 0 if it is not needed. */
uint64_t rt_live_poll(void);
/* In the child of a fork. Returns whether the supervisor is needed. */
bool rt_live_forked(bool follow);
