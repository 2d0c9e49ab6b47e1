// SPDX-License-Identifier: MIT
/* The functions that control sessions, and what becomes of sessions at a deadline, fork or exit. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "ring/clock.h"
#include "user/events/emit.h"
#include "user/events/registry.h"
#include "user/library/alone.h"
#include "user/library/messages.h"
#include "user/library/slot.h"
#include "user/session/handover.h"
#include "user/session/log.h"
#include "user/session/options.h"
#include "user/session/words.h"

#define for_each_slot(slot) \
	for (struct rt_slot *slot = slots; (slot) < slots + RINGTRACE_MAX_SESSIONS; (slot)++)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct rt_slot slots[RINGTRACE_MAX_SESSIONS];
static uintptr_t last_handle; /* never reused, so a stale one is harmless */
static bool initialised, follow_fork;

/*
 * The keeper runs while any flusher does. It has the program's descriptors, so it is the thread
 * that calls the log callback, and the last to go if the program's own threads all end.
 */
static struct {
	pthread_t thread;
	bool running, joinable, alone;
	uint32_t bell;
} keeper;

/* What we put back as it was. */
struct caller {
	int saved_errno, cancel_state;
	sigset_t signals;
};

/* With signals blocked, no handler can call exit() or fork() while its thread has the lock. */
static void enter(struct caller *caller)
{
	struct caller saved = { .saved_errno = errno };
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &saved.signals);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved.cancel_state);
	pthread_mutex_lock(&lock);
	*caller = saved;
}

static void leave(const struct caller *caller)
{
	struct caller saved = *caller;

	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &saved.signals, NULL);
	rt_messages_deliver();
	pthread_setcancelstate(saved.cancel_state, NULL);
	errno = saved.saved_errno;
}

static void chore(void)
{
	if (!ring_counter_trusted() && rt_emit_drop_counter())
		rt_log(RINGTRACE_INFO,
		       "the kernel no longer trusts the counter; using CLOCK_MONOTONIC");
	if (rt_left_alone()) {
		ring_store(&keeper.alone, true, RELAXED);
		ring_bell_ring(&keeper.bell);
	}
}

/* Ends the sessions whose time is up. Returns how long to sleep, or 0 if no flusher is left. */
static uint64_t end_due_sessions(void)
{
	uint64_t now = ring_now(), sleep = 0;

	for_each_slot(slot) {
		uint64_t left = !slot->deadline ? UINT64_MAX / 2
						: slot->deadline - MIN(now, slot->deadline);

		if (slot->session && (!left || ring_load(&keeper.alone, RELAXED)))
			rt_slot_end(slot);
		if (slot->session && (!sleep || left < sleep))
			sleep = left;
	}
	return sleep;
}

static void *keep(void *unused)
{
	uint64_t sleep;

	prctl(PR_SET_NAME, "ringtrace-keep");
	do {
		ring_bell_arm(&keeper.bell);
		pthread_mutex_lock(&lock);
		sleep = end_due_sessions();
		pthread_mutex_unlock(&lock);
		rt_messages_deliver();
		if (sleep) {
			ring_bell_sleep(&keeper.bell, sleep);
			continue;
		}
		/* Whoever joins us may hold the lock, so after this we only return. */
		pthread_mutex_lock(&lock);
		sleep = end_due_sessions();
		keeper.running = sleep != 0;
		pthread_mutex_unlock(&lock);
	} while (sleep);
	return unused;
}

static int start_keeper(void)
{
	int err;

	ring_bell_ring(&keeper.bell);
	if (keeper.running)
		return 0;
	if (keeper.joinable)
		pthread_join(keeper.thread, NULL);
	err = -pthread_create(&keeper.thread, NULL, keep, NULL);
	keeper.running = keeper.joinable = !err;
	return err ? rt_fail(err, "cannot start a thread: %s; raise the limit on threads",
			     rt_strerror(err))
		   : 0;
}

static struct caller forker;

static void before_fork(void)
{
	enter(&forker);
	rt_events_lock();
	rt_messages_lock();
}

static void after_fork_in_parent(void)
{
	rt_messages_unlock();
	rt_events_unlock();
	leave(&forker);
}

static void after_fork_in_child(void)
{
	rt_messages_drop();
	rt_messages_unlock();
	rt_events_unlock();
	rt_emit_forget_thread();
	memset(&keeper, 0, sizeof(keeper));
	for_each_slot(slot) {
		rt_slot_forked(slot, follow_fork, chore);
		if (slot->session && start_keeper())
			rt_slot_end(slot);
	}
	leave(&forker);
}

static __attribute__((constructor(101))) void set_up(void)
{
	rt_messages_open(&keeper.bell);
}

static void handle_forks(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* What must not be done under our lock, as it takes locks whose holders may call us. */
static void prepare(const struct ringtrace_options *options)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	char why[RT_WHY_SIZE];

	/* This late, our handlers run inside those of the program's allocator. */
	pthread_once(&once, handle_forks);
	if (options->output && rt_options_sample(options))
		rt_profiler_load(why);
	if (options->output)
		rt_events_prepare_names(options->providers);
}

/* Starts a session that the recorder at @recorder drains, or else as @options say. */
static int start(const struct ringtrace_options *options, const char *recorder, uintptr_t *handle)
{
	for_each_slot(slot) {
		int err;

		if (slot->handle || slot->retired)
			continue;
		follow_fork = !rt_word_in(rt_word(secure_getenv("RINGTRACE_FOLLOW_FORK") ?: ""),
					  "0,no,off,false");
		slot->index = slot - slots;
		err = recorder ? rt_slot_join_recorder(slot, recorder) :
				 rt_slot_start(slot, options, chore) ?: start_keeper();
		if (err) {
			rt_slot_end(slot);
			rt_slot_free(slot);
			return err;
		}
		*handle = slot->handle = ++last_handle;
		return 0;
	}
	return rt_fail(-EBUSY, "%d sessions are running, which is the most; stop one first",
		       RINGTRACE_MAX_SESSIONS);
}

static int stop(struct rt_slot *slot, struct ringtrace_stats *stats)
{
	int result;

	rt_slot_end(slot);
	result = slot->result;
	if (stats && stats->size > sizeof(stats->size))
		memcpy(&stats->events, &slot->stats.events,
		       MIN(stats->size, sizeof(*stats)) - sizeof(stats->size));
	rt_slot_free(slot);
	ring_bell_ring(&keeper.bell);
	return result;
}

static int init(const struct ringtrace_options *options)
{
	const char *recorder = secure_getenv(RT_RECORDER_VARIABLE);
	uintptr_t handle;

	if (recorder && *recorder && !start(options, recorder, &handle))
		return 0;
	if (!options->output && rt_options_sample(options))
		rt_log(RINGTRACE_WARNING,
		       "nothing is sampled without an output; set RINGTRACE_OUTPUT");
	return options->output ? start(options, NULL, &handle) : 0;
}

int ringtrace_init(const struct ringtrace_options *given)
{
	struct ringtrace_options options;
	struct caller caller;
	int saved_errno = errno;
	int err = rt_options_import(&options, given) ?: rt_options_from_environment(&options);

	if (!err)
		prepare(&options);
	errno = saved_errno;
	enter(&caller);
	if (!err && !initialised) {
		err = init(&options);
		initialised = !err;
	}
	leave(&caller);
	return err;
}

int ringtrace_session_start(const struct ringtrace_options *given,
			    struct ringtrace_session **session)
{
	struct ringtrace_options options;
	struct caller caller;
	uintptr_t handle = 0;
	int saved_errno = errno;
	int err = rt_options_import(&options, given);

	if (!err && !options.output)
		err = rt_fail(-EINVAL, "a session needs somewhere to write; set options.output");
	if (!err)
		prepare(&options);
	errno = saved_errno;
	enter(&caller);
	err = err ?: start(&options, NULL, &handle);
	leave(&caller);
	if (session)
		*session = (struct ringtrace_session *)handle;
	return err;
}

int ringtrace_session_stop(struct ringtrace_session *session, struct ringtrace_stats *stats)
{
	struct caller caller;
	int err = -ESRCH;

	enter(&caller);
	for_each_slot(slot)
		if (session && slot->handle == (uintptr_t)session)
			err = stop(slot, stats);
	leave(&caller);
	return err;
}

/* Waits for the keeper to go, unless a new session keeps it or we are its callback. */
static void join_keeper(void)
{
	while (keeper.running && !pthread_equal(keeper.thread, pthread_self()) &&
	       !end_due_sessions()) {
		pthread_mutex_unlock(&lock);
		nanosleep(&(struct timespec){ .tv_nsec = 50000 }, NULL);
		pthread_mutex_lock(&lock);
	}
	if (keeper.joinable && !keeper.running) {
		pthread_join(keeper.thread, NULL);
		keeper.joinable = false;
	}
}

int ringtrace_shutdown(void)
{
	struct caller caller;
	int first = 0;

	enter(&caller);
	for_each_slot(slot) {
		int err = slot->handle ? stop(slot, NULL) : 0;

		first = first ?: err;
	}
	initialised = false;
	join_keeper();
	leave(&caller);
	return first;
}

/* After the program's own destructors and exit handlers, which may still emit. */
static __attribute__((destructor(101))) void finish(void)
{
	ringtrace_shutdown();
}

const char *ringtrace_version(void)
{
	return RINGTRACE_VERSION;
}
