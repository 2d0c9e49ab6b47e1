/* SPDX-License-Identifier: MIT */
/* How a call from the program takes one of our locks, and leaves its thread as it found it. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdint.h>

/* A wait in ns, to which the time can still be added. */
#define RT_FOR_EVER (UINT64_MAX / 2)

/* What is put back as it was. */
struct rt_caller {
	int saved_errno, cancel_state;
	sigset_t signals;
};

/* Signals are blocked meanwhile, so no handler can call exit() or fork() under the lock. */
void rt_caller_enter(struct rt_caller *caller, pthread_mutex_t *lock);
void rt_caller_leave(const struct rt_caller *caller, pthread_mutex_t *lock);
