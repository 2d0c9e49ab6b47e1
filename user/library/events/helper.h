/* SPDX-License-Identifier: MIT */
/* A thread that comes and goes with its work, and the waits of those who share the events' lock. */
#pragma once

#include "user/library/events/registry.h"

/* Lets go of the lock until @done, which is asked again at each change, or for @ns at most. */
bool rt_events_wait(struct rt_caller *caller, bool (*done)(uintptr_t), uintptr_t argument,
		    uint64_t ns);
/* Also rings the bell that rt_events_tell() named. */
void rt_events_changed(void);
void rt_events_tell(uint32_t *bell);

/* Use it under the lock. */
struct rt_helper {
	void *(*main)(void *);
	pthread_t thread;
	uint32_t bell;
	bool running, joinable, failed, paused;
};

/* Starts the thread or else wakes it. Signals must be blocked. A failure is logged. */
void rt_helper_wake(struct rt_helper *helper, void *(*main)(void *));
/* Does nothing while it runs. */
void rt_helper_join(struct rt_helper *helper);

/* These two take the lock. The first has every helper end, and says whether all have. */
bool rt_helpers_pause(void);
void rt_helpers_resume(void);

/*
 * For the thread itself, which ends if the first gives false. After rt_helper_end(), which lets go
 * of the lock, it may only return.
 */
bool rt_helper_sleep(struct rt_helper *helper, struct rt_caller *self, uint64_t ns);
void rt_helper_end(struct rt_helper *helper, struct rt_caller *self);
