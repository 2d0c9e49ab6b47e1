// SPDX-License-Identifier: MIT
#include "user/base/caller.h"

#include <sys/param.h>

/* Several threads may wait, and one can arm their bell again before another has slept. */
#define WAIT_SLICE (5 * RT_MS)

/* @caller is touched only under the lock, as the threads that fork share one. */
void rt_caller_enter(struct rt_caller *caller, struct rt_lock *lock)
{
	struct rt_caller saved = { .lock = lock, .saved_errno = errno };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved.signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	pthread_mutex_lock(&lock->mutex);
	*caller = saved;
}

void rt_caller_leave(const struct rt_caller *caller)
{
	struct rt_caller saved = *caller;

	pthread_mutex_unlock(&saved.lock->mutex);
	pthread_sigmask(SIG_SETMASK, &saved.signals, NULL);
	pthread_setcancelstate(saved.cancel_state, NULL);
	errno = saved.saved_errno;
}

void rt_caller_return(struct rt_caller *caller)
{
	errno = caller->saved_errno;
	rt_caller_enter(caller, caller->lock);
}

void rt_caller_sleep(struct rt_caller *caller, uint32_t *bell, uint64_t ns)
{
	rt_caller_leave(caller);
	rt_bell_sleep(bell, ns);
	rt_caller_return(caller);
}

bool rt_caller_await_change(struct rt_caller *caller, uint64_t start, uint64_t ns)
{
	uint64_t waited = rt_now() - start;

	if (waited > ns)
		return false;
	rt_caller_sleep(caller, &caller->lock->changed, WAIT_SLICE + MIN(waited / 16, RT_SECOND));
	return true;
}
