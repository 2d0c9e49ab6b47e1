// SPDX-License-Identifier: MIT
/*
 * libringtrace-preload.so: puts timers on the threads of a program that `record` started, where
 * there is no BPF and perf events are denied or see user mode only. It starts no thread and keeps
 * no descriptor.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/timers/births.h"
#include "user/profiler/timers/signal_stack.h"
#include "user/profiler/timers/timers.h"
#include "user/profiler/timers/wrappers.h"
#include "user/protocol/ipc/handover.h"

#define EXPORTED __attribute__((visibility("default")))
#define SHOW_TIMEOUT (250 * RT_MS)

static char recorder[RT_ADDRESS_SIZE];
static struct rt_handover grant;
static pid_t sampled; /* the child of a bare clone() is not */

static void join_recorder(void)
{
	int err = rt_handover_request(&grant, recorder, RT_WANT_TIMERS);

	if (err) {
		grant.bell = NULL;
		return;
	}
	err = rt_timers_start(&grant.rings, grant.bell, RT_SECOND / grant.sample_hz);
	rt_timers_tell(err ? RT_TIMER_REFUSAL : RT_TIMER_HELLO);
	rt_handover_show_within(&grant.rings, grant.bell, SHOW_TIMEOUT);
	sampled = err ? 0 : getpid();
	if (err)
		return;
	rt_timer_births_start(true);
	rt_timer_births_adopt(NULL);
}

static void after_fork_in_child(void)
{
	RT_KEEP_ERRNO;
	int cancel_state;

	if (!grant.bell)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	sampled = 0;
	rt_timers_forked();
	rt_timer_births_forked();
	ring_set_unmap(&grant.rings);
	rt_handover_unmap_bell(grant.bell);
	join_recorder();
	pthread_setcancelstate(cancel_state, NULL);
}

static void set_up(void)
{
	const char *address = secure_getenv(RT_RECORDER_VARIABLE);
	RT_KEEP_ERRNO;

	rt_originals = (struct rt_originals){ dlsym(RTLD_NEXT, "pthread_create"),
					      dlsym(RTLD_NEXT, "thrd_create"),
					      dlsym(RTLD_NEXT, "sigtimedwait") };
	if (address) {
		snprintf(recorder, sizeof(recorder), "%s", address);
		pthread_atfork(NULL, NULL, after_fork_in_child);
		join_recorder();
	}
}

/* Another library's constructor may call a wrapper before ours runs. */
static __attribute__((constructor)) void start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
}

/* Lets the recorder see what was loaded last. */
static __attribute__((destructor)) void finish(void)
{
	if (sampled == getpid())
		rt_handover_show_within(&grant.rings, grant.bell, SHOW_TIMEOUT);
}

#define EXPORT(name, parameters, ...)          \
	EXPORTED int name parameters           \
	{                                      \
		start();                       \
		return rt_##name(__VA_ARGS__); \
	}

EXPORT(pthread_create,
       (pthread_t * thread, const pthread_attr_t *attr, void *(*start_routine)(void *), void *arg),
       thread, attr, start_routine, arg)
EXPORT(thrd_create, (thrd_t * thr, thrd_start_t func, void *arg), thr, func, arg)
EXPORT(sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *timeout), set,
       info, timeout)
EXPORT(sigwaitinfo, (const sigset_t *set, siginfo_t *info), set, info)
EXPORT(sigwait, (const sigset_t *set, int *sig), set, sig)
EXPORT(signalfd, (int fd, const sigset_t *mask, int flags), fd, mask, flags)

/* Without start(), as a signal handler may call it. */
EXPORTED int sigaltstack(const stack_t *ss, stack_t *oss)
{
	return rt_sigaltstack(ss, oss);
}
