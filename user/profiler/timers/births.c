// SPDX-License-Identifier: MIT
#include "user/profiler/timers/births.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/timers/signal_stack.h"
#include "user/profiler/timers/timers.h"
#include "user/profiler/timers/wrappers.h"

struct rt_originals rt_originals = { pthread_create, thrd_create, sigtimedwait };

struct timed {
	LIST_ENTRY(timed) link;
	int timer;
	bool listed;
};

static struct {
	pthread_mutex_t lock;
	LIST_HEAD(, timed) threads;
	pid_t process; /* that is sampled, or 0. The child of a bare clone() is not. */
	bool unblock, has_key;
	bool inherited;	    /* the first thread has our signal stack from before a fork */
	struct timed first; /* then its timer */
	pthread_key_t key;  /* for its destructor */
} births = { .lock = PTHREAD_MUTEX_INITIALIZER };

static __thread struct timed own __attribute__((tls_model("initial-exec")));

void rt_timer_births_forked(void)
{
	pthread_mutex_init(&births.lock, NULL);
	LIST_INIT(&births.threads);
	births.process = 0;
	births.inherited = own.listed && !births.unblock;
	births.first.listed = own.listed = false;
}

static void keep_timer(struct timed *timed, int timer)
{
	timed->timer = timer;
	timed->listed = timer >= 0;
	if (timed->listed)
		LIST_INSERT_HEAD(&births.threads, timed, link);
}

static void remove_timer(struct timed *timed)
{
	LIST_REMOVE(timed, link);
	rt_timer_remove(timed->timer);
	timed->listed = false;
}

static void end_thread(void *timed)
{
	pthread_mutex_lock(&births.lock);
	if (own.listed) {
		remove_timer(timed);
		rt_timer_end_own();
	}
	pthread_mutex_unlock(&births.lock);
}

bool rt_timer_births_adopt(const void *start)
{
	sigset_t set;
	bool blocks;

	if (rt_atomic_load(&births.process, ACQUIRE) != getpid())
		return false;
	pthread_sigmask(SIG_BLOCK, NULL, &set);
	blocks = start && sigismember(&set, RT_TIMER_SIGNAL);
	rt_signal_stack_install();
	pthread_mutex_lock(&births.lock);
	if (births.process && (!blocks || births.unblock) && !own.listed &&
	    !pthread_setspecific(births.key, &own))
		keep_timer(&own, rt_timer_add_own(start));
	blocks &= own.listed;
	pthread_mutex_unlock(&births.lock);
	if (blocks) {
		sigdelset(&set, RT_TIMER_SIGNAL);
		pthread_sigmask(SIG_SETMASK, &set, NULL);
	}
	return true;
}

void rt_timer_births_start(bool unblock)
{
	pid_t self = getpid();

	pthread_mutex_lock(&births.lock);
	births.has_key = births.has_key || !pthread_key_create(&births.key, end_thread);
	births.unblock = unblock;
	if (births.inherited)
		keep_timer(&births.first,
			   rt_timer_add(self, rt_time(rt_cpu_clock(self, RT_THREAD_TIME))));
	rt_atomic_store(&births.process, births.has_key ? self : 0, RELEASE);
	pthread_mutex_unlock(&births.lock);
}

void rt_timer_births_stop(void)
{
	pthread_mutex_lock(&births.lock);
	rt_atomic_store(&births.process, 0, RELAXED);
	while (!LIST_EMPTY(&births.threads))
		remove_timer(LIST_FIRST(&births.threads));
	pthread_mutex_unlock(&births.lock);
}

struct task {
	union {
		void *(*posix)(void *);
		thrd_start_t c11;
	};
	void *argument;
};

/* NULL if the thread is to go without a timer. */
static struct task *new_task(struct task task)
{
	struct task *copy = rt_atomic_load(&births.process, RELAXED) ? malloc(sizeof(*copy)) : NULL;

	if (copy)
		*copy = task;
	return copy;
}

static __attribute__((noinline)) struct task begin_task(struct task *copy)
{
	struct task task = *copy;

	free(copy);
	rt_timer_births_adopt(task.posix);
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

int rt_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
		      void *argument)
{
	struct task *task = new_task((struct task){ .posix = run, .argument = argument });
	int err = rt_originals.pthread_create(thread, attributes, task ? run_posix : run,
					      task ?: argument);

	if (err)
		free(task);
	return err;
}

int rt_thrd_create(thrd_t *thread, thrd_start_t run, void *argument)
{
	struct task *task = new_task((struct task){ .c11 = run, .argument = argument });
	int result = rt_originals.thrd_create(thread, task ? run_c11 : run, task ?: argument);

	if (result != thrd_success)
		free(task);
	return result;
}
