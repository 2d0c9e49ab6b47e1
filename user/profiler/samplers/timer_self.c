// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/timer_self.h"

#include <sys/mman.h>

#include "user/base/got.h"
#include "user/profiler/timers/births.h"
#include "user/profiler/timers/signal_stack.h"
#include "user/profiler/timers/signal_waits.h"
#include "user/profiler/timers/timers.h"

static int create_posix(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
			void *argument)
{
	return rt_timed_pthread_create(pthread_create, thread, attributes, run, argument);
}

static int create_c11(thrd_t *thread, thrd_start_t run, void *argument)
{
	return rt_timed_thrd_create(thrd_create, thread, run, argument);
}

static int wait_until(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
	return rt_sigtimedwait(sigtimedwait, set, info, timeout);
}

static int wait_for_info(const sigset_t *set, siginfo_t *info)
{
	return wait_until(set, info, NULL);
}

static int wait_for_number(const sigset_t *set, int *number)
{
	return rt_sigwait(sigtimedwait, set, number);
}

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, rt_timer_births_forked);
}

int rt_timer_self_start(struct rt_timer_self *self, const struct ring_set *rings, uint64_t period)
{
	/* Nobody waits on it, as the flusher comes often enough. */
	static uint32_t bell;
	int err;

	madvise(rings->header, rings->size, MADV_DONTFORK);
	err = rt_timers_start(rings, &bell, period);
	if (err)
		return err;
	self->has_signal = true;
	/* Our own threads are born with every signal blocked, and stay so. */
	rt_timer_births_start(false);
	/* A last resort: threads that run already take their first signal on their own stacks. */
	return rings->header->blind ? rt_timer_threads_start(&self->threads) : 0;
}

void rt_timer_self_adopt(void)
{
	static const struct rt_import imports[] = {
		{ "pthread_create", create_posix }, { "thrd_create", create_c11 },
		{ "sigaltstack", rt_sigaltstack },  { "sigtimedwait", wait_until },
		{ "sigwaitinfo", wait_for_info },   { "sigwait", wait_for_number },
		{ "signalfd", rt_signalfd },	    { 0 },
	};

	if (rt_timer_births_adopt())
		rt_got_replace_imports(imports);
}

bool rt_timer_self_stop(struct rt_timer_self *self)
{
	if (!self->has_signal)
		return true;
	self->has_signal = false;
	rt_timer_threads_stop(&self->threads);
	rt_timer_births_stop();
	return rt_timers_stop();
}
