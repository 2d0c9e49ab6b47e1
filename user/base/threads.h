/* SPDX-License-Identifier: MIT */
/* Starts a thread of ours in a process that may have signal handlers. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* The thread takes none of the program's signals, and a failed write raises none. 0 or -errno. */
static inline int rt_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
	sigset_t all, before;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return err;
}
