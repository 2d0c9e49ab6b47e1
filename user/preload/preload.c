// SPDX-License-Identifier: MIT
/*
 * libringtrace-preload.so: puts timers on the threads of a program that `record` started, where
 * neither BPF nor perf events are allowed. It starts no thread and keeps no descriptor.
 */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <threads.h>
#include <unistd.h>

#include "ring/system.h"
#include "user/ipc/handover.h"
#include "user/profiler/samplers/timers.h"

#define EXPORTED __attribute__((visibility("default")))

static char recorder[RT_ADDRESS_SIZE];
static struct rt_handover grant;
static pid_t sampled;		/* the child of a bare clone() is not */
static pthread_key_t timer_key; /* a thread's timer, plus one */

static void remove_timer(void *value)
{
	rt_timer_remove((int)(intptr_t)value - 1);
}

static bool add_timer(uint64_t since)
{
	int timer = sampled == getpid() ? rt_timer_add(gettid(), since) : -1;

	if (timer >= 0)
		pthread_setspecific(timer_key, (void *)(intptr_t)(timer + 1));
	return timer >= 0;
}

static void join_recorder(void)
{
	int err = rt_handover_request(&grant, recorder, RT_WANT_TIMERS);

	if (err) {
		grant.bell = NULL;
		return;
	}
	err = rt_timers_start(&grant.rings, grant.bell, RING_SECOND / grant.sample_hz);
	rt_timers_tell(err ? RT_TIMER_REFUSAL : RT_TIMER_HELLO);
	sampled = err ? 0 : getpid();
	add_timer(ring_time(CLOCK_THREAD_CPUTIME_ID));
}

static void after_fork_in_child(void)
{
	int saved_errno = errno, cancel_state;

	if (!grant.bell)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	sampled = 0;
	rt_timers_forked();
	pthread_setspecific(timer_key, NULL);
	ring_set_unmap(&grant.rings);
	rt_handover_unmap_bell(grant.bell);
	join_recorder();
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

static void set_up(void)
{
	const char *address = secure_getenv(RT_RECORDER_VARIABLE);
	int saved_errno = errno;

	if (address && !pthread_key_create(&timer_key, remove_timer)) {
		snprintf(recorder, sizeof(recorder), "%s", address);
		pthread_atfork(NULL, NULL, after_fork_in_child);
		join_recorder();
	}
	errno = saved_errno;
}

/* Another library's constructor may make threads before ours runs. */
static __attribute__((constructor)) void start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
}

/* Lets the recorder see what was loaded last. */
static __attribute__((destructor)) void finish(void)
{
	if (sampled == getpid())
		rt_timers_tell(RT_TIMER_GOODBYE);
}

struct task {
	union {
		void *(*posix)(void *);
		thrd_start_t c11;
	};
	void *argument;
};

static struct task *new_task(struct task task)
{
	struct task *copy = malloc(sizeof(*copy));

	start();
	if (copy)
		*copy = task;
	return copy;
}

/* Thread pools start their workers with every signal blocked, but this one is not theirs. */
static __attribute__((noinline)) struct task begin_task(struct task *copy)
{
	struct task task = *copy;
	sigset_t ours;

	free(copy);
	sigemptyset(&ours);
	sigaddset(&ours, RT_TIMER_SIGNAL);
	if (add_timer(0))
		pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
	errno = 0;
	return task;
}

/* These two end in tail calls, so they are in no stack. */
static void *run_posix(void *copy)
{
	struct task task = begin_task(copy);

	return task.posix(task.argument);
}

static int run_c11(void *copy)
{
	struct task task = begin_task(copy);

	return task.c11(task.argument);
}

/* Looked up once, as dlsym() takes the loader's lock. */
static void *find_next(void **found, const char *name)
{
	if (!ring_load(found, RELAXED))
		ring_store(found, dlsym(RTLD_NEXT, name), RELAXED);
	return ring_load(found, RELAXED);
}

EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr,
			    void *(*start_routine)(void *), void *arg)
{
	static void *next;
	__typeof__(pthread_create) *create = find_next(&next, "pthread_create");
	struct task *task = new_task((struct task){ .posix = start_routine, .argument = arg });
	int err = task ? create(thread, attr, run_posix, task) : EAGAIN;

	if (err)
		free(task);
	return err;
}

EXPORTED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
	static void *next;
	__typeof__(thrd_create) *create = find_next(&next, "thrd_create");
	struct task *task = new_task((struct task){ .c11 = func, .argument = arg });
	int result = task ? create(thr, run_c11, task) : thrd_nomem;

	if (result != thrd_success)
		free(task);
	return result;
}
