// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/timer_threads.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/base/system.h"
#include "user/profiler/host.h"
#include "user/profiler/scope/proc.h"
#include "user/profiler/timers/timers.h"

/* Between looks: short for a second after a thread was born, and never over 1 % of a CPU. */
#define BUSY_PAUSE (2 * RT_MS)
#define CALM_PAUSE (50 * RT_MS)
#define PAUSE_PER_COST 100

struct sweep {
	rt_timers_by_tid *old, timers;
	bool first; /* the threads are older than the session */
	bool births;
	int err;
};

static void keep_thread(void *context, pid_t pid, pid_t tid)
{
	struct sweep *sweep = context;
	uint32_t count = sweep->timers.dict.count;
	int *known = rt_map_find(sweep->old, &tid, sizeof(tid));
	int *timer = rt_map_put(&sweep->timers, &tid, sizeof(tid));

	(void)pid;
	if (sweep->timers.dict.count == count)
		return;
	if (known) {
		*timer = *known;
		*known = -1;
		return;
	}
	*timer = rt_timer_add(tid, sweep->first ? rt_time(rt_cpu_clock(tid, RT_THREAD_TIME)) : 0);
	sweep->births = !sweep->first;
	if (tid == gettid() && *timer < 0)
		sweep->err = *timer;
}

static void remove_timers(rt_timers_by_tid *timers)
{
	rt_map_each(timer, timers)
		rt_timer_remove(*timer);
	rt_dict_free(&timers->dict);
}

/* Returns whether a thread was born, or -errno. */
static int look(struct rt_timer_threads *threads, bool first)
{
	struct sweep sweep = { &threads->timers, .first = first };
	int err = rt_proc_threads(getpid(), false, keep_thread, &sweep);

	if (err)
		return err;
	remove_timers(&threads->timers);
	threads->timers = sweep.timers;
	return sweep.err ?: sweep.births;
}

static void *keep_looking(void *context)
{
	struct rt_timer_threads *threads = context;
	uint64_t busy_until = rt_now() + RT_SECOND;

	for (;;) {
		uint64_t cost = rt_time(CLOCK_THREAD_CPUTIME_ID), now;

		rt_bell_arm(&threads->bell);
		if (!rt_atomic_load(&threads->running, ACQUIRE))
			return NULL;
		now = rt_now();
		if (look(threads, false) > 0)
			busy_until = now + RT_SECOND;
		cost = rt_time(CLOCK_THREAD_CPUTIME_ID) - cost;
		rt_sleep_unprivileged(
			&threads->bell,
			MAX(now < busy_until ? BUSY_PAUSE : CALM_PAUSE, cost * PAUSE_PER_COST));
	}
}

int rt_timer_threads_start(struct rt_timer_threads *threads)
{
	int err = look(threads, true);

	threads->running = true;
	err = err ?: rt_host_thread(&threads->thread, "ringtrace-timer", keep_looking, threads);
	if (err)
		threads->running = false;
	return err;
}

void rt_timer_threads_stop(struct rt_timer_threads *threads)
{
	if (threads->running) {
		rt_atomic_store(&threads->running, false, RELEASE);
		rt_bell_ring(&threads->bell);
		pthread_join(threads->thread, NULL);
	}
	remove_timers(&threads->timers);
}
