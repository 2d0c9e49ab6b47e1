// SPDX-License-Identifier: MIT
#include "user/base/caller.h"

#include <errno.h>

/* @caller is touched only under the lock, as the threads that fork share one. */
void rt_caller_enter(struct rt_caller *caller, pthread_mutex_t *lock)
{
	struct rt_caller saved = { .saved_errno = errno };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved.signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	pthread_mutex_lock(lock);
	*caller = saved;
}

void rt_caller_leave(const struct rt_caller *caller, pthread_mutex_t *lock)
{
	struct rt_caller saved = *caller;

	pthread_mutex_unlock(lock);
	pthread_sigmask(SIG_SETMASK, &saved.signals, NULL);
	pthread_setcancelstate(saved.cancel_state, NULL);
	errno = saved.saved_errno;
}
