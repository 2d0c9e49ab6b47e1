// SPDX-License-Identifier: MIT
#include "user/library/supervisor.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "ring/clock.h"
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/library/callbacks/callbacks.h"
#include "user/library/last_thread.h"
#include "user/library/live.h"
#include "user/library/messages.h"
#include "user/library/recorded.h"

#define PERIOD RT_SECOND

static pthread_t thread;
static bool running, joinable, paused;

/* Returns how long to sleep, or 0 if no session is left. */
static uint64_t poll_sessions(bool alone)
{
	uint64_t now = rt_now(), sleep = PERIOD;
	bool needed = false;

	for_each_slot(slot) {
		if (!slot->session && !slot->recorder && !slot->journal)
			continue;
		if (alone || rt_recorded_is_over(slot) || (slot->deadline && slot->deadline <= now))
			rt_slot_close(slot);
		else if (slot->deadline)
			sleep = MIN(sleep, slot->deadline - now);
		needed |= !rt_slot_reap(slot);
	}
	return needed ? sleep : 0;
}

/* Returns how long to sleep, or 0 if nothing needs us. */
static uint64_t poll_once(bool alone)
{
	uint64_t sessions, server;

	if (alone || rt_last_thread_cannot_be_seen()) {
		rt_live_close();
		for_each_slot(slot)
			if (slot->client && slot->session)
				rt_slot_close(slot);
	}
	sessions = poll_sessions(alone);
	server = rt_live_poll();
	if (rt_last_thread_may_have_ended())
		server = MIN(server, PERIOD);
	return sessions && server ? MIN(sessions, server) : sessions ?: server;
}

static void *supervise(void *unused)
{
	struct rt_caller self;
	uint64_t sleep = 0;

	prctl(PR_SET_NAME, "ringtrace-super");
	for (bool ending = false; !ending;) {
		bool alone;

		rt_sleep_unprivileged(&rt_control_bell, sleep);
		rt_bell_arm(&rt_control_bell);
		rt_callbacks_run();
		rt_messages_deliver();
		alone = rt_last_thread_has_ended();
		rt_control_enter(&self);
		sleep = poll_once(alone);
		/* Whoever joins us may hold the lock, so after this we only return. */
		ending = paused || (!sleep && !rt_messages_waiting());
		running = !ending;
		rt_control_leave(&self);
		rt_control_wake_waiters();
	}
	return unused;
}

static void join(void)
{
	if (joinable && !running)
		pthread_join(thread, NULL);
	joinable = running;
}

int rt_supervisor_start(void)
{
	int err;

	rt_bell_ring(&rt_control_bell);
	if (running)
		return 0;
	join();
	err = -pthread_create(&thread, NULL, supervise, NULL);
	running = joinable = !err;
	return err ? rt_fail(err, "cannot start a thread: %s; raise the limit on threads",
			     rt_strerror(err))
		   : 0;
}

static bool gone_or_needed(uintptr_t unused)
{
	(void)unused;
	if (!running || poll_once(false))
		return true;
	rt_bell_ring(&rt_control_bell);
	return false;
}

void rt_supervisor_join(struct rt_caller *caller)
{
	rt_control_wait(caller, gone_or_needed, 0, RT_SECOND);
	join();
}

static bool is_gone(uintptr_t unused)
{
	(void)unused;
	rt_bell_ring(&rt_control_bell);
	return !running;
}

bool rt_supervisor_pause(struct rt_caller *caller)
{
	paused = true;
	rt_control_wait(caller, is_gone, 0, RT_SECOND);
	join();
	return !running;
}

void rt_supervisor_resume(void)
{
	paused = false;
	rt_supervisor_start();
}

bool rt_supervisor_runs(void)
{
	return running;
}

void rt_supervisor_forget(void)
{
	running = joinable = false;
}
