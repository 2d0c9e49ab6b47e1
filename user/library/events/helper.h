/* SPDX-License-Identifier: MIT */
/*
 * The library's threads that run only while they have work: one each for callbacks, counters and
 * generated code, under the events' lock, and the supervisor, under the control lock. A thread
 * clears @running under its lock and then only returns, so it can be joined with the lock held.
 */
#pragma once

#include "user/library/events/registry.h"

struct rt_helper {
	const char *name;
	void (*work)(struct rt_caller *self); /* under the events' lock; then the thread ends */
	pthread_t thread;
	uint32_t bell;
	bool running, joinable, failed, paused;
};

/* Its code is in supervisor.c. Anybody may ring its bell, with no lock. */
extern struct rt_helper rt_supervisor;

/* Starts the thread or else wakes it. Signals must be blocked. 0 or -errno. */
int rt_helper_start(struct rt_helper *helper, void *(*main)(void *));
/* Does nothing while it runs. */
void rt_helper_join(struct rt_helper *helper);
/* Has it end though it has work, and says whether it has. */
bool rt_helper_pause(struct rt_helper *helper);
/* In the child of a fork, which has none of the threads. */
void rt_helpers_forked(void);

/* The rest is for those under the events' lock. This one starts or wakes, and logs a failure. */
void rt_helper_wake(struct rt_helper *helper);
/* These two take the lock. */
bool rt_helpers_pause(void);
void rt_helpers_resume(void);
/* For the thread itself, which is to end if this gives false. */
bool rt_helper_sleep(struct rt_helper *helper, struct rt_caller *self, uint64_t ns);

/* Wakes those who wait under the events' lock, and the supervisor. */
void rt_events_changed(void);
