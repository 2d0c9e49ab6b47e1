/* SPDX-License-Identifier: MIT */
/*
 * How a thread, which may be the program's, holds one of our locks and waits under it. Signals and
 * cancellation are off while it holds the lock, so no handler can call exit() or fork() there.
 * Afterwards they and errno are as they were.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>

#include "user/base/system.h"

/* A wait in ns, to which the time can still be added. */
#define RT_FOR_EVER (UINT64_MAX / 2)

struct rt_lock {
	pthread_mutex_t mutex;
	uint32_t changed; /* a bell for rt_wait_until() */
};

struct rt_caller {
	struct rt_lock *lock;
	int saved_errno, cancel_state;
	sigset_t signals;
};

void rt_caller_enter(struct rt_caller *caller, struct rt_lock *lock);
void rt_caller_leave(const struct rt_caller *caller);
/* Takes the lock again after leaving it. What became of errno meanwhile is forgotten. */
void rt_caller_return(struct rt_caller *caller);
/* Lets go of the lock for the sleep. */
void rt_caller_sleep(struct rt_caller *caller, uint32_t *bell, uint64_t ns);

/* Declares @caller, which holds @lock to the end of the block. */
#define RT_GUARD(caller, lock)                                             \
	struct rt_caller caller __attribute__((cleanup(rt_caller_leave))); \
	rt_caller_enter(&(caller), lock)

/* Lets go of the lock until @condition, which is tested under it, holds. False after @ns. */
#define rt_wait_until(caller, condition, ns)                                                 \
	({                                                                                   \
		uint64_t start_ = rt_now();                                                  \
		bool met_;                                                                   \
		do                                                                           \
			rt_bell_arm(&(caller)->lock->changed);                               \
		while (!(met_ = (condition)) && rt_caller_await_change(caller, start_, ns)); \
		met_;                                                                        \
	})

bool rt_caller_await_change(struct rt_caller *caller, uint64_t start, uint64_t ns);
