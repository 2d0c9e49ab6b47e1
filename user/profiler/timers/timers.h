/* SPDX-License-Identifier: MIT */
/*
 * A thread's CPU timer raises a signal, whose handler unwinds the thread and appends to a ring.
 * This is the sampled side, in the profiler and in libringtrace-preload.so.
 *
 * Timers work alone if their rings are marked as blind. Otherwise they sample only what perf events
 * miss: time in the kernel, and a thread's first periods in user mode.
 *
 * The signal is SIGURG, which few programs use and which is ignored by default, so a stray one
 * kills nothing. The kernel raises it on the way back to user mode, so it interrupts no call.
 */
#pragma once

#include <signal.h>
#include <sys/param.h>
#include <sys/types.h>

#include "bpf/sample.h"
#include "ring/set.h"
#include "user/profiler/timers/cpu_clock.h"
#include "user/unwind/libraries.h"

#define RT_TIMER_SIGNAL SIGURG
#define RT_TIMER_SIGNAL_NAME "SIGURG"

/* A record's schema id. */
enum rt_timer_record {
	RT_TIMER_SAMPLE = 1,
	RT_TIMER_HELLO,	   /* the process has just forked or exec'd */
	RT_TIMER_REFUSAL,  /* it has a handler of its own */
	RT_TIMER_THREAD,   /* beside perf events: this thread has a timer from now on */
	RT_TIMER_FUNCTION, /* a description of bpf/interpreted.h */
};

struct rt_timer_sample {
	uint32_t periods; /* 1 and the overruns */
	uint16_t cpu;
	uint16_t early; /* it stands in for a thread's first samples by perf events */
	__u64 activity[RT_ACTIVITY_WORDS];
	char thread_name[RT_NAME_SIZE];
	uint64_t note_words; /* on its libraries, which follow its frames */
	__u64 frames[RT_USER_FRAMES + 1 + RT_LIBRARY_NOTE_WORDS]; /* as the record's size says */
};

/*
 * Takes the signal, and @rings for samples until their reader clears their magic. -EBUSY if the
 * program has a handler, and -EALREADY if we have; after the former, rt_timers_tell() works.
 * The child of a fork has no timers, and may start anew.
 */
int rt_timers_start(const struct ring_set *rings, uint32_t *bell, uint64_t period);
/* False once the program has replaced our handler. */
bool rt_timers_have_signal(void);
/* In the child of a fork, which in a new PID namespace may have its parent's pid. */
void rt_timers_forked(void);
/* Gives the signal back; remove the timers first. False if the rings must stay mapped. */
bool rt_timers_stop(void);
/* Appends an empty record. */
void rt_timers_tell(enum rt_timer_record record);

/* Samples a thread of ours from @since on its CPU clock. Returns the timer, or -errno. */
int rt_timer_add(pid_t tid, uint64_t since);
/* Likewise this thread: from its birth if it is about to call @start, or from now for NULL. */
int rt_timer_add_own(const void *start);
/* At the end of such a thread. */
void rt_timer_end_own(void);
/* Whether a signal that the program has waited for is ours. If so, its timer is set again. */
bool rt_timer_take_back(const siginfo_t *info);
void rt_timer_remove(int timer);

/*
 * How many of a thread's first samples by perf events the timers replace. Perf's clock starts with
 * the thread and misses what is left of a period at its end, which after so many matters little.
 */
static inline int64_t rt_timer_early_periods(int64_t period)
{
	return MAX(8, 2 * rt_kernel_tick() / period);
}
