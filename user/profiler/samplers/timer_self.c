// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/timer_self.h"

#include <sys/mman.h>

#include "user/base/got.h"
#include "user/profiler/samplers/timer_threads.h"
#include "user/profiler/timers/births.h"
#include "user/profiler/timers/signal_stack.h"
#include "user/profiler/timers/timers.h"
#include "user/profiler/timers/wrappers.h"

static struct rt_timer_threads threads;

static __attribute__((constructor)) void watch_forks(void)
{
	pthread_atfork(NULL, NULL, rt_timer_births_forked);
}

int rt_timer_self_start(const struct ring_set *rings, uint64_t period, bool *has_signal)
{
	/* Nobody waits on it, as the flusher comes often enough. */
	static uint32_t bell;
	int err;

	madvise(rings->header, rings->size, MADV_DONTFORK);
	err = rt_timers_start(rings, &bell, period);
	if (err)
		return err;
	*has_signal = true;
	threads = (struct rt_timer_threads){ 0 };
	/* Our own threads are born with every signal blocked, and stay so. */
	rt_timer_births_start(false);
	/* A last resort: threads that run already take their first signal on their own stacks. */
	return rings->header->blind ? rt_timer_threads_start(&threads) : 0;
}

void rt_timer_self_adopt(void)
{
	static const struct rt_import imports[] = {
		{ "pthread_create", rt_pthread_create },
		{ "thrd_create", rt_thrd_create },
		{ "sigaltstack", rt_sigaltstack },
		{ "sigtimedwait", rt_sigtimedwait },
		{ "sigwaitinfo", rt_sigwaitinfo },
		{ "sigwait", rt_sigwait },
		{ "signalfd", rt_signalfd },
		{ 0 },
	};

	if (rt_timer_births_adopt(NULL))
		rt_got_replace_imports(imports);
}

bool rt_timer_self_stop(void)
{
	rt_timer_threads_stop(&threads);
	rt_timer_births_stop();
	return rt_timers_stop();
}
