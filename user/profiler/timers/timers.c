// SPDX-License-Identifier: MIT
/*
 * A timer fires once and the handler sets it again. So a program that takes the signal for itself
 * gets one stray signal for each thread, not a stream, and overruns are read off the clock.
 */
#include "user/profiler/timers/timers.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ring/append.h"
#include "ring/clock.h"
#include "user/profiler/timers/signal_stack.h"
#include "user/unwind/own_python.h"
#include "user/unwind/readable.h"
#include "user/unwind/self.h"
#include "user/unwind/spare.h"

#define STOP_TIMEOUT RT_SECOND
#define LATE_TICKS 3
#define MAX_MISSED_TICKS 24
/* A signal's value is this plus the thread's CPU time when it got the timer. */
#define MARK (0xa5ull << 56)
#define KINDS 64 /* of threads */
#define SHORT_LIFE_TICKS 8
#define MAX_DEBT_TICKS 32

/*
 * The threads that start in one function. On a busy machine the scheduler keeps short ones away
 * from the ticks, so what they turn out to have used beyond their samples goes to the next that a
 * tick finds. On a calm one that is as often less as more, and only takes out the noise.
 */
struct kind {
	const void *start;
	int64_t debt;
};

static struct {
	pid_t owner;   /* the process that has the signal, or 0 */
	unsigned run;  /* counts the starts */
	uint16_t gate; /* RT_TIMER_SAMPLE while samples are taken */
	unsigned inside;
	int64_t period, tick;
	bool alone; /* or else perf events sample user mode */
	struct sigaction before;
	struct ring_writer writer;
	struct kind kinds[KINDS];
} timers;

/* A thread's CPU time. Only @exact is measured; the kernel adds up ticks for the others. */
struct times {
	int64_t exact, user, all;
};

static __thread struct {
	unsigned run;	     /* in which it had its last signal */
	unsigned own_run;    /* in which it set its own timer */
	int timer;	     /* it may have two, of which only the first to fire goes on */
	struct times last;   /* at that signal */
	int64_t wait;	     /* what the timer was set to */
	int64_t owed, early; /* time that has no sample yet, and user time that is still ours */
	int64_t counted;     /* all that its signals have stood for */
	struct kind *kind;   /* or NULL */
} thread __attribute__((tls_model("initial-exec")));

/*
 * ThreadSanitizer puts signals off to its own calls, so their stacks are worth little, and it takes
 * a spare stack that threads use in turn for a race.
 */
extern void thread_sanitizer(void) __asm__("__tsan_init") __attribute__((weak));

struct signal {
	const siginfo_t *info;
	ucontext_t *context;
};

static int set_timer(int timer, uint64_t ns)
{
	struct itimerspec once = { .it_value = { (time_t)(ns / RT_SECOND),
						 (long)(ns % RT_SECOND) } };

	return syscall(SYS_timer_settime, timer, 0, &once, NULL) ? -errno : 0;
}

static struct times read_times(void)
{
	return (struct times){ (int64_t)rt_time(CLOCK_THREAD_CPUTIME_ID),
			       (int64_t)rt_time(rt_cpu_clock(0, RT_THREAD_USER_TICKS)),
			       (int64_t)rt_time(rt_cpu_clock(0, RT_THREAD_TICKS)) };
}

static struct kind *find_kind(const void *start)
{
	for (struct kind *kind = timers.kinds; kind < timers.kinds + KINDS; kind++)
		if (rt_atomic_load(&kind->start, RELAXED) == start ||
		    __sync_bool_compare_and_swap(&kind->start, NULL, start))
			return kind;
	return NULL;
}

/* A first signal stands for a tick at least, so that much can be taken back. */
static int64_t take_debt(struct kind *kind)
{
	int64_t debt = MAX(rt_atomic_load(&kind->debt, RELAXED), -timers.tick);

	__atomic_fetch_sub(&kind->debt, debt, __ATOMIC_RELAXED);
	return debt;
}

/*
 * The kernel looks at timers only when a tick finds the thread running. So the first time stands
 * for a whole tick, which makes up for the short threads that no tick found; and it has a random
 * phase, or a thread that lives for less than a period would never count.
 */
static void begin_count(const siginfo_t *info, const struct times *now)
{
	uint64_t random = rt_now() * 0x9e3779b97f4a7c15 >> 16;
	int64_t since = (int64_t)((uintptr_t)info->si_value.sival_ptr - MARK),
		unseen = now->exact - since;

	if (thread.own_run != timers.run) {
		thread.last = (struct times){ since, now->user - unseen, now->all - unseen };
		thread.kind = NULL;
		thread.early = 0;
	}
	thread.last.exact = MIN(thread.last.exact, now->exact - timers.tick);
	thread.run = timers.run;
	thread.timer = info->si_timerid;
	thread.wait = thread.counted = 0;
	thread.owed = (int64_t)(random % timers.period);
	if (thread.kind)
		thread.owed += take_debt(thread.kind);
}

/*
 * Adds the time since the last signal that belongs to this one's stack. A signal is late after a
 * long system call, and then that is all of it; but one that was blocked says nothing of the code
 * that ran meanwhile, nor does one that the scheduler has long kept from every tick. Returns
 * whether this is mostly early time in user mode.
 */
static bool count(const struct times *now)
{
	int64_t exact = now->exact - thread.last.exact, user = now->user - thread.last.user;
	int64_t all = now->all - thread.last.all, kernel, early;

	thread.last = *now;
	thread.counted += exact;
	if (MIN(exact, user) > thread.wait + LATE_TICKS * timers.tick)
		return false;
	exact = MIN(exact, all + MAX_MISSED_TICKS * timers.tick);
	if (timers.alone) {
		thread.owed += exact;
		return false;
	}
	kernel = all > user ? (int64_t)((double)exact * (double)(all - user) / (double)all) : 0;
	early = MIN(exact - kernel, thread.early);
	thread.early -= early;
	thread.owed += kernel + early;
	return early > kernel;
}

/* The reader passes on the offset, which may be that of the program before an exec. */
static void read_activity(struct rt_timer_sample *sample)
{
	uint64_t offset = rt_atomic_load(&timers.writer.set.header->activity_offset, RELAXED);
	uint64_t address = (uintptr_t)__builtin_thread_pointer() + offset;
	struct rt_activity_mark mark = { 0 };

	if (offset && rt_readable(address) && rt_readable(address + sizeof(mark) - 1))
		memcpy(&mark, (const void *)address, sizeof(mark));
	for (size_t i = 0; i < RT_ACTIVITY_WORDS; i++)
		sample->activity[i] = rt_mark_has_activity(&mark) ? mark.activity[i] : 0;
}

static void append_description(const struct rt_description *description)
{
	struct iovec piece = { (void *)description, rt_description_size(description) };

	ring_append(&timers.writer, &(uint16_t){ RT_TIMER_FUNCTION },
		    &(struct ring_message){ rt_now() | RING_STAMP_NS, gettid(), piece.iov_len,
					    &piece, 1 });
}

static void append_sample(const ucontext_t *context, uint64_t periods, bool early)
{
	struct rt_timer_sample sample;
	struct iovec piece = { &sample, offsetof(struct rt_timer_sample, frames) };
	struct ring_message message = { 0, gettid(), 0, &piece, 1 };
	size_t depth;

	sample.periods = MIN(periods, UINT32_MAX);
	sample.cpu = sched_getcpu();
	sample.early = early;
	read_activity(&sample);
	prctl(PR_GET_NAME, sample.thread_name);
	depth = rt_unwind_context(context, sample.frames, RT_USER_FRAMES + 1);
	depth = rt_unwind_python(sample.frames, depth, RT_USER_FRAMES + 1,
				 &(struct rt_describer){ append_description, timers.run });
	sample.note_words =
		timers.alone ? rt_note_libraries(sample.frames, depth, sample.frames + depth) : 0;
	piece.iov_len += (depth + sample.note_words) * sizeof(__u64);
	message.size = piece.iov_len;
	message.stamp = rt_now() | RING_STAMP_NS;
	ring_append(&timers.writer, &timers.gate, &message);
}

static void take_sample(const siginfo_t *info, ucontext_t *context)
{
	struct times now = read_times();
	bool early;

	rt_signal_stack_install_on_return(context);
	if (thread.run != timers.run)
		begin_count(info, &now);
	if (thread.timer != info->si_timerid)
		return;
	early = count(&now);
	if (thread.owed >= timers.period)
		append_sample(context, thread.owed / timers.period, early);
	thread.owed -= MAX(thread.owed, 0) / timers.period * timers.period;
	/* Beside perf events we take every tick, to tell which of them were in the kernel. */
	thread.wait = timers.alone ? timers.period - thread.owed : 1;
	set_timer(thread.timer, thread.wait);
}

static void handle(void *argument)
{
	const struct signal *signal = argument;
	int saved_errno = errno;

	__atomic_fetch_add(&timers.inside, 1, __ATOMIC_SEQ_CST); /* with rt_timers_stop() */
	if (rt_atomic_load(&timers.gate, SEQ_CST) && timers.owner == getpid() &&
	    rt_atomic_load(&timers.writer.set.header->magic, RELAXED))
		take_sample(signal->info, signal->context);
	__atomic_fetch_sub(&timers.inside, 1, __ATOMIC_RELEASE);
	errno = saved_errno;
}

static bool is_ours(const siginfo_t *info)
{
	return info->si_code == SI_TIMER && (uintptr_t)info->si_value.sival_ptr >> 56 == MARK >> 56;
}

bool rt_timer_take_back(const siginfo_t *info)
{
	if (is_ours(info) && rt_atomic_load(&timers.gate, RELAXED))
		set_timer(info->si_timerid, timers.tick);
	return is_ours(info);
}

/* This may be on a small alternate stack of the program's. */
static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)number;
	/* A handler that has replaced ours may call it, with anything. */
	if (!info || !context || !is_ours(info))
		return;
	if (thread_sanitizer)
		handle(&(struct signal){ info, context });
	else
		rt_call_on_spare_stack(handle, &(struct signal){ info, context });
}

bool rt_timers_have_signal(void)
{
	struct sigaction found;

	return !sigaction(RT_TIMER_SIGNAL, NULL, &found) && found.sa_sigaction == on_signal;
}

static int take_signal(void)
{
	struct sigaction found, ours = { .sa_sigaction = on_signal,
					 .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };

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
	int err;

	if (owner == self)
		return -EALREADY;
	if (owner) {
		timers.gate = timers.inside = 0;
		ring_writer_abandon(&timers.writer);
	}
	timers.tick = rt_kernel_tick();
	timers.period = (int64_t)period;
	timers.alone = rings->header->blind;
	timers.run++;
	memset(timers.kinds, 0, sizeof(timers.kinds));
	ring_writer_open(&timers.writer, rings, bell, 0, false);
	err = thread_sanitizer && !timers.alone ? -EBUSY : take_signal();
	if (err)
		rt_atomic_store(&timers.owner, 0, RELEASE);
	else
		rt_atomic_store(&timers.gate, RT_TIMER_SAMPLE, RELEASE);
	return err;
}

void rt_timers_forked(void)
{
	timers.owner = -1;
}

bool rt_timers_stop(void)
{
	uint64_t deadline = rt_now() + STOP_TIMEOUT;

	rt_atomic_store(&timers.gate, 0, SEQ_CST); /* with on_signal() */
	if (rt_timers_have_signal())
		sigaction(RT_TIMER_SIGNAL, &timers.before, NULL);
	while (rt_atomic_load(&timers.inside, SEQ_CST)) {
		if (rt_now() > deadline)
			return false;
		usleep(100);
	}
	rt_atomic_store(&timers.owner, 0, RELEASE);
	return true;
}

void rt_timers_tell(enum rt_timer_record record)
{
	ring_append(&timers.writer, &(uint16_t){ record },
		    &(struct ring_message){ .stamp = rt_now() | RING_STAMP_NS, .tid = gettid() });
}

/* By system calls, as the handler is given the kernel's id of the timer and not libc's. */
int rt_timer_add(pid_t tid, uint64_t since)
{
	struct sigevent event = {
		.sigev_value.sival_ptr = (void *)(MARK + since),
		.sigev_signo = RT_TIMER_SIGNAL,
		.sigev_notify = SIGEV_THREAD_ID,
		._sigev_un._tid = tid,
	};
	int timer, err;

	if (!rt_timers_have_signal())
		return -EBUSY;
	if (syscall(SYS_timer_create, rt_cpu_clock(tid, RT_THREAD_TIME), &event, &timer))
		return -errno;
	err = set_timer(timer, 1);
	if (err)
		rt_timer_remove(timer);
	return err ?: timer;
}

int rt_timer_add_own(const void *start)
{
	int timer;

	if (thread.run != timers.run)
		thread.last = start ? (struct times){ 0 } : read_times();
	thread.kind = start ? find_kind(start) : NULL;
	thread.own_run = timers.run;
	thread.early = (2 * rt_timer_early_periods(timers.period) + 1) * timers.period / 2;
	timer = rt_timer_add(gettid(), thread.last.exact);
	if (timer >= 0 && !timers.alone)
		rt_timers_tell(RT_TIMER_THREAD);
	return timer;
}

void rt_timer_end_own(void)
{
	int64_t life = (int64_t)rt_time(CLOCK_THREAD_CPUTIME_ID), rest = life - thread.counted;

	if (!timers.alone)
		rest = thread.early ? MIN(rest, thread.early) : 0;
	if (thread.kind && life < SHORT_LIFE_TICKS * timers.tick &&
	    rt_atomic_load(&thread.kind->debt, RELAXED) < MAX_DEBT_TICKS * timers.tick)
		__atomic_fetch_add(&thread.kind->debt, rest, __ATOMIC_RELAXED);
}

void rt_timer_remove(int timer)
{
	if (timer >= 0)
		syscall(SYS_timer_delete, timer);
}
