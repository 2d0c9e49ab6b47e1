/* SPDX-License-Identifier: MIT */
/*
 * Starts and reaches the finisher. It is this very file run again, so there is nothing to install,
 * and it is nobody's child: the program gets no SIGCHLD, and wait() does not see it.
 */
#pragma once

#include <stdbool.h>

#include "user/session/recovery/finisher.h"

/* Before the first session, on the program's thread. Takes the dynamic loader's lock. */
void rt_finisher_prepare(void);
/* Whether this process can have one at all. */
bool rt_finisher_is_possible(void);

/*
 * Sends @message on a new connection, and returns that or -errno. RT_FINISHER_WATCH starts a
 * finisher if the family has none, and comes from one thread at a time. Call it on a thread that
 * has its own descriptors and blocks all signals.
 */
int rt_finisher_call(struct rt_finisher_message *message, const int *fds, size_t count);

/*
 * Process 1 adopts its children's finishers, and may never wait for strangers. Call it now and
 * then, on a thread that has its own descriptors.
 */
void rt_finisher_reap(void);
