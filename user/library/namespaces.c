// SPDX-License-Identifier: MIT
/*
 * The kernel lets only a process with one thread enter a user, mount or time namespace. These two
 * stand in for libc's: if our threads are all that is in the way, they leave for the call.
 */
#include <errno.h>
#include <linux/nsfs.h>
#include <linux/sched.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "user/library/last_thread.h"
#include "user/library/lifetime.h"
#include "user/library/live.h"
#include "user/library/supervisor.h"

#define TIMEOUT (3 * RT_SECOND)

static bool clients_are_gone(void)
{
	bool stopped = rt_live_pause();

	return rt_live_end_clients() && stopped;
}

/* A thread that has been joined counts for a moment longer. */
static bool has_one_thread(void)
{
	return !syscall(SYS_unshare, CLONE_THREAD) || errno != EINVAL;
}

static bool can_hand_over(void)
{
	for_each_slot(slot)
		if (slot->session && !slot->client && !rt_session_is_watched(slot->session))
			return false;
	return true;
}

/* The threads that can simply be restarted go first: they may not have their names yet. */
static bool end_our_threads(struct rt_caller *caller)
{
	if (!rt_wait_until(caller, rt_helper_pause(&rt_supervisor), RT_SECOND) ||
	    !rt_wait_until(caller, rt_helpers_pause(), TIMEOUT) || !rt_last_thread_is_caller() ||
	    !can_hand_over())
		return false;
	rt_helpers_resume(); /* for the last state of the clients' sessions */
	if (!rt_wait_until(caller, clients_are_gone(), TIMEOUT) ||
	    !rt_wait_until(caller, rt_helpers_pause(), TIMEOUT))
		return false;
	for_each_slot(slot)
		if (slot->session && !rt_slot_hand_over(slot))
			return false;
	return rt_wait_until(caller, has_one_thread(), TIMEOUT);
}

static int call_single_threaded(long number, long first, long second, bool needs_one_thread)
{
	int saved_errno = errno, result = (int)syscall(number, first, second);
	struct rt_caller caller;

	if (!result || !needs_one_thread || (errno != EINVAL && errno != EUSERS) ||
	    rt_lifetime_is_foreign())
		return result;
	rt_caller_enter(&caller, &rt_control);
	if (rt_supervisor.running) {
		if (end_our_threads(&caller)) {
			result = (int)syscall(number, first, second);
			caller.saved_errno = result ? errno : saved_errno;
		}
		rt_helpers_resume();
		rt_supervisor.paused = false;
		rt_supervisor_start();
	}
	rt_caller_leave(&caller);
	return result;
}

__attribute__((visibility("default"), weak)) int unshare(int flags)
{
	return call_single_threaded(
		SYS_unshare, flags, 0,
		flags & (CLONE_NEWUSER | CLONE_THREAD | CLONE_SIGHAND | CLONE_VM));
}

__attribute__((visibility("default"), weak)) int setns(int fd, int nstype)
{
	int saved_errno = errno, types = nstype ?: ioctl(fd, NS_GET_NSTYPE);

	errno = saved_errno;
	return call_single_threaded(SYS_setns, fd, nstype,
				    types > 0 &&
					    types & (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWTIME));
}
