// SPDX-License-Identifier: MIT
#include "user/library/control.h"

#include <errno.h>
#include <pthread.h>

#include "ring/clock.h"

/* Several threads may sleep on the bell, and one can arm it again before another has slept. */
#define WAIT_SLICE (5 * RING_MS)

struct rt_slot rt_slots[RINGTRACE_MAX_SESSIONS];
uint32_t rt_control_bell;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void rt_control_enter(struct rt_caller *caller)
{
	struct rt_caller saved = { .saved_errno = errno };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved.signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	pthread_mutex_lock(&lock);
	*caller = saved;
}

void rt_control_leave(const struct rt_caller *caller)
{
	struct rt_caller saved = *caller;

	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &saved.signals, NULL);
	pthread_setcancelstate(saved.cancel_state, NULL);
	errno = saved.saved_errno;
}

bool rt_control_wait(struct rt_caller *caller, bool (*done)(uintptr_t), uintptr_t argument,
		     uint64_t ns)
{
	uint64_t deadline = ring_now() + ns;

	for (ring_bell_arm(&rt_control_bell); !done(argument); ring_bell_arm(&rt_control_bell)) {
		int saved_errno = caller->saved_errno;

		if (ring_now() > deadline)
			return false;
		rt_control_leave(caller);
		ring_bell_sleep(&rt_control_bell, WAIT_SLICE);
		errno = saved_errno;
		rt_control_enter(caller);
	}
	return true;
}
