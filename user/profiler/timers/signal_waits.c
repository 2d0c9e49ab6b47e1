// SPDX-License-Identifier: MIT
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/profiler/timers/timers.h"
#include "user/profiler/timers/wrappers.h"

/* Ours is raised only while the thread runs, so none of @timeout has passed when it comes. */
int rt_sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	siginfo_t taken;
	int number;

	do
		number = rt_originals.sigtimedwait(set, &taken, timeout);
	while (number == RT_TIMER_SIGNAL && rt_timer_take_back(&taken));
	if (number > 0 && info)
		*info = taken;
	return number;
}

int rt_sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
	return rt_sigtimedwait(set, info, NULL);
}

int rt_sigwait(const sigset_t *set, int *number)
{
	int taken = (int)TEMP_FAILURE_RETRY(rt_sigwaitinfo(set, NULL));

	if (taken < 0)
		return errno;
	*number = taken;
	return 0;
}

/* A set with these two unrelated signals is one of all signals, not a wish for this one. */
int rt_signalfd(int fd, const sigset_t *set, int flags)
{
	sigset_t without = *set;

	if (sigismember(set, SIGVTALRM) && sigismember(set, SIGWINCH) && rt_timers_have_signal())
		sigdelset(&without, RT_TIMER_SIGNAL);
	return (int)syscall(SYS_signalfd4, fd, &without, sizeof(uint64_t), flags);
}
