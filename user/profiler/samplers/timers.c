// SPDX-License-Identifier: MIT
/*
 * A timer fires once and the handler sets it again. So a program that takes the signal for itself
 * gets one stray signal for each thread, not a stream, and overruns are read off the clock.
 */
#include "user/profiler/samplers/timers.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/append.h"
#include "ring/clock.h"
#include "user/unwind/readable.h"
#include "user/unwind/self.h"

#define PATIENCE RING_SECOND
#define STACK_NEEDED 4096
#define BENCHES 64

static struct {
	pid_t owner;   /* the process that has the signal, or 0 */
	unsigned run;  /* counts the starts */
	uint16_t gate; /* RT_TIMER_SAMPLE while samples are taken */
	unsigned inside;
	uint64_t period, tick;
	struct sigaction before;
	struct ring_writer writer;
} timers;

/* A sample is put together here, as it would not fit on a coroutine's stack. */
static struct bench {
	bool taken;
	struct rt_timer_sample sample;
} benches[BENCHES];

static __thread struct {
	unsigned run;
	int64_t counted; /* the CPU time up to which it has been sampled */
} thread __attribute__((tls_model("initial-exec")));

static int set_timer(int timer, uint64_t ns)
{
	struct itimerspec once = { .it_value = { (time_t)(ns / RING_SECOND),
						 (long)(ns % RING_SECOND) } };

	return syscall(SYS_timer_settime, timer, 0, &once, NULL) ? -errno : 0;
}

/*
 * The kernel looks at timers only when a tick finds the thread running. So the first time stands
 * for a whole tick, which makes up for the short threads that no tick found; and it has a random
 * phase, or a thread that lives for less than a period would never count.
 */
static int64_t start_of_count(int64_t since, int64_t now)
{
	uint64_t random = ring_now() * 0x9e3779b97f4a7c15 >> 16;

	return MIN(since, now - (int64_t)timers.tick) - (int64_t)(random % timers.period);
}

static struct bench *take_bench(void)
{
	for (struct bench *bench = benches; bench < benches + BENCHES; bench++)
		if (!__atomic_exchange_n(&bench->taken, true, __ATOMIC_ACQUIRE))
			return bench;
	return NULL;
}

/* The reader passes on the offset, which may be that of the program before an exec. */
static void read_activity(struct rt_timer_sample *sample)
{
	uint64_t offset = ring_load(&timers.writer.set.header->activity_offset, RELAXED);
	uint64_t address = (uintptr_t)__builtin_thread_pointer() + offset;
	struct rt_activity_mark mark = { 0 };

	if (offset && rt_readable(address) && rt_readable(address + sizeof(mark) - 1))
		memcpy(&mark, (const void *)address, sizeof(mark));
	for (size_t i = 0; i < RT_ACTIVITY_WORDS; i++)
		sample->activity[i] = rt_mark_has_activity(&mark) ? mark.activity[i] : 0;
}

static void append_sample(struct rt_timer_sample *sample, const ucontext_t *context,
			  uint64_t periods)
{
	struct iovec piece = { sample, offsetof(struct rt_timer_sample, frames) };
	struct ring_message message = { ring_now() | RING_STAMP_NS, gettid(), 0, &piece, 1 };

	sample->periods = MIN(periods, UINT32_MAX);
	sample->cpu = sched_getcpu();
	read_activity(sample);
	prctl(PR_GET_NAME, sample->thread_name);
	piece.iov_len +=
		rt_unwind_context(context, sample->frames, RT_USER_FRAMES + 1) * sizeof(__u64);
	message.size = piece.iov_len;
	ring_append(&timers.writer, &timers.gate, &message);
}

/* We may have interrupted a handler that runs on a small stack of its own. */
static bool has_room(const ucontext_t *context)
{
	uintptr_t left = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)context->uc_stack.ss_sp;

	return left >= MIN(context->uc_stack.ss_size, STACK_NEEDED);
}

static void take_sample(const siginfo_t *info, const ucontext_t *context)
{
	int64_t now = (int64_t)ring_time(CLOCK_THREAD_CPUTIME_ID);
	struct bench *bench;
	uint64_t periods;

	if (thread.run != timers.run)
		thread.counted = start_of_count((intptr_t)info->si_value.sival_ptr, now);
	thread.run = timers.run;
	periods = MAX(now - thread.counted, 0) / timers.period;
	bench = periods && has_room(context) ? take_bench() : NULL;
	if (bench) {
		append_sample(&bench->sample, context, periods);
		ring_store(&bench->taken, false, RELEASE);
		thread.counted += (int64_t)(periods * timers.period);
	}
	set_timer(info->si_timerid, MAX(thread.counted + (int64_t)timers.period - now, 1));
}

static bool is_read(void)
{
	return ring_load(&timers.writer.set.header->magic, RELAXED);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;

	(void)number;
	__atomic_fetch_add(&timers.inside, 1, __ATOMIC_SEQ_CST); /* with rt_timers_stop() */
	/* A handler that has replaced ours may call it, with anything. */
	if (info && context && info->si_code == SI_TIMER && ring_load(&timers.gate, SEQ_CST) &&
	    timers.owner == getpid() && is_read())
		take_sample(info, context);
	__atomic_fetch_sub(&timers.inside, 1, __ATOMIC_RELEASE);
	errno = saved_errno;
}

bool rt_timers_have_signal(void)
{
	struct sigaction found;

	return !sigaction(RT_TIMER_SIGNAL, NULL, &found) && found.sa_sigaction == on_signal;
}

static int take_signal(void)
{
	struct sigaction found,
		ours = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART };

	sigaction(RT_TIMER_SIGNAL, NULL, &found);
	if (found.sa_sigaction == on_signal)
		return 0;
	if (found.sa_handler != SIG_DFL && found.sa_handler != SIG_IGN)
		return -EBUSY;
	sigfillset(&ours.sa_mask);
	return sigaction(RT_TIMER_SIGNAL, &ours, &timers.before) ? -errno : 0;
}

int rt_timers_start(const struct ring_set *rings, uint32_t *bell, uint64_t period)
{
	pid_t self = getpid(), owner = __atomic_exchange_n(&timers.owner, self, __ATOMIC_ACQUIRE);
	struct timespec tick;
	int err;

	if (owner == self)
		return -EALREADY;
	if (owner) {
		timers.gate = timers.inside = 0;
		ring_writer_abandon(&timers.writer);
		for (size_t i = 0; i < BENCHES; i++)
			if (benches[i].taken)
				benches[i].taken = false;
	}
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	timers.tick = tick.tv_nsec;
	timers.period = period;
	timers.run++;
	ring_writer_open(&timers.writer, rings, bell, 0, false);
	err = take_signal();
	if (err)
		ring_store(&timers.owner, 0, RELEASE);
	else
		ring_store(&timers.gate, RT_TIMER_SAMPLE, RELEASE);
	return err;
}

void rt_timers_forked(void)
{
	timers.owner = -1;
}

bool rt_timers_stop(void)
{
	uint64_t deadline = ring_now() + PATIENCE;

	ring_store(&timers.gate, 0, SEQ_CST); /* with on_signal() */
	if (rt_timers_have_signal())
		sigaction(RT_TIMER_SIGNAL, &timers.before, NULL);
	while (ring_load(&timers.inside, SEQ_CST)) {
		if (ring_now() > deadline)
			return false;
		usleep(100);
	}
	ring_store(&timers.owner, 0, RELEASE);
	return true;
}

void rt_timers_tell(enum rt_timer_record record)
{
	struct ring_control *control = timers.writer.controls;
	uint64_t now = ring_now(), deadline = now + PATIENCE, end;

	ring_append(&timers.writer, &(uint16_t){ record },
		    &(struct ring_message){ .stamp = now | RING_STAMP_NS, .tid = gettid() });
	end = ring_load(&control->head, RELAXED);
	ring_bell_ring(timers.writer.bell);
	for (; now < deadline; now = ring_now()) {
		ring_bell_arm(&control->waiting);
		if (!is_read() || !ring_before(ring_load(&control->tail, ACQUIRE), end))
			break;
		ring_bell_sleep(&control->waiting, deadline - now);
	}
}

/* By system calls, as the handler is given the kernel's id of the timer and not libc's. */
int rt_timer_add(pid_t tid, uint64_t since)
{
	struct sigevent event = {
		.sigev_value.sival_ptr = (void *)since,
		.sigev_signo = RT_TIMER_SIGNAL,
		.sigev_notify = SIGEV_THREAD_ID,
		._sigev_un._tid = tid,
	};
	int timer, err;

	if (!rt_timers_have_signal())
		return -EBUSY;
	if (syscall(SYS_timer_create, rt_thread_clock(tid), &event, &timer))
		return -errno;
	err = set_timer(timer, 1);
	if (err)
		rt_timer_remove(timer);
	return err ?: timer;
}

void rt_timer_remove(int timer)
{
	if (timer >= 0)
		syscall(SYS_timer_delete, timer);
}
