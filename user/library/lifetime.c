// SPDX-License-Identifier: MIT
#include "user/library/lifetime.h"

#include <stdlib.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/base/unloading.h"
#include "user/library/callbacks/callbacks.h"
#include "user/library/events/registry.h"
#include "user/library/flush.h"
#include "user/library/last_thread.h"
#include "user/library/live.h"
#include "user/library/messages.h"
#include "user/library/program.h"
#include "user/library/recorded.h"
#include "user/library/supervisor.h"

/* Longer than an output waits for a reader. It ends a wait for a flusher that cannot run at all. */
#define EXIT_DEADLINE (30 * RT_SECOND)
#define CALLBACK_DEADLINE RT_SECOND

unsigned rt_lifetime_forks;

static pid_t owner;
static bool follow_fork, exiting, unloading;
static struct rt_caller forker;

bool rt_lifetime_is_foreign(void)
{
	pid_t known = rt_atomic_load(&owner, RELAXED);

	return known && known != getpid();
}

/* None of the three calls the log callback, whose locks another thread may hold at the fork. */
static void before_fork(void)
{
	rt_caller_enter(&forker, &rt_control);
	for_each_slot(slot) {
		if (follow_fork && slot->running && !slot->inheritable && !slot->client &&
		    !slot->warned_of_children)
			rt_log(RINGTRACE_WARNING,
			       "the events of forked children are not traced; write to a file to follow forks");
		slot->warned_of_children = slot->running;
		if (slot->session)
			rt_session_note_fork(slot->session);
	}
	rt_profiler_before_fork();
	rt_events_lock();
	pthread_mutex_lock(&rt_messages.mutex);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&rt_messages.mutex);
	rt_events_unlock();
	rt_profiler_after_fork(false);
	rt_caller_leave(&forker);
}

static void after_fork_in_child(void)
{
	owner = getpid();
	rt_lifetime_forks++;
	rt_messages_drop();
	pthread_mutex_unlock(&rt_messages.mutex);
	rt_events_unlock();
	rt_profiler_after_fork(true);
	rt_helpers_forked();
	rt_program_forked();
	rt_last_thread_forked();
	if (rt_live_forked(follow_fork))
		rt_supervisor_start();
	for_each_slot(slot) {
		rt_slot_forked(slot, follow_fork);
		if (slot->session && rt_supervisor_start())
			rt_slot_close(slot);
		else if (slot->recorder)
			rt_supervisor_start();
	}
	rt_caller_leave(&forker);
}

/*
 * The last moment at which the callback's context is sure to exist. It is left to the supervisor,
 * since this thread may be in a handler that interrupted malloc().
 */
static void at_exit(void)
{
	exiting = !unloading;
	if (!exiting || rt_lifetime_is_foreign())
		return;
	rt_callbacks_exit();
	RT_GUARD(caller, &rt_control);
	if (!rt_lifetime_forks && rt_messages_have_callback()) {
		rt_flush(&caller);
		rt_wait_until(&caller, !rt_supervisor.running || rt_messages_all_delivered(),
			      CALLBACK_DEADLINE);
	}
	ringtrace_set_log(NULL, NULL);
}

static void watch(void)
{
	const char *follow = secure_getenv("RINGTRACE_FOLLOW_FORK");

	rt_atomic_store(&owner, getpid(), RELAXED);
	follow_fork = !rt_strview_in(rt_strview(follow ?: ""), RT_WORDS_FOR_NO);
	/* This late, our handlers run inside those of the program's allocator. */
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
	atexit(at_exit);
}

void rt_lifetime_watch(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	RT_KEEP_ERRNO;

	pthread_once(&once, watch);
}

/*
 * dlclose() calls at_exit() after this. exit() calls it before, unless it was registered by a
 * library's constructor, ahead of the loader's own exit handler.
 */
static __attribute__((destructor)) void at_unload(void)
{
	unloading = rt_can_be_unloaded();
}

static bool all_finished(void)
{
	for_each_slot(slot)
		if (!rt_slot_finished(slot))
			return false;
	return true;
}

/*
 * After the program's own destructors, which may still emit. At exit nothing is freed or joined,
 * since programs call exit() from a handler that may have interrupted malloc() or an emit.
 */
static __attribute__((destructor(101))) void finish(void)
{
	if (!exiting) {
		ringtrace_shutdown();
		rt_last_thread_close();
	} else if (!rt_lifetime_is_foreign()) {
		rt_program_finish();
		RT_GUARD(caller, &rt_control);
		rt_live_close();
		for_each_slot(slot) {
			rt_slot_finish(slot);
			rt_recorded_show(slot);
		}
		rt_wait_until(&caller, all_finished(), EXIT_DEADLINE);
		rt_live_await_close(&caller);
	}
}
