/* SPDX-License-Identifier: MIT */
/*
 * The last resort: a thread's CPU timer raises a signal, whose handler unwinds the thread and
 * appends to a ring. This is the sampled side, in the profiler and in libringtrace-preload.so.
 *
 * The signal is SIGURG, which few programs use and which is ignored by default, so a stray one
 * kills nothing. The kernel raises it on the way back to user mode, so it interrupts no call.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>
#include <time.h>

#include "bpf/sample.h"
#include "ring/set.h"

#define RT_TIMER_SIGNAL SIGURG
#define RT_TIMER_SIGNAL_NAME "SIGURG"

/* A record's schema id. */
enum rt_timer_record {
	RT_TIMER_SAMPLE = 1,
	RT_TIMER_HELLO,	  /* the process has just forked or exec'd */
	RT_TIMER_REFUSAL, /* it has a handler of its own */
	RT_TIMER_GOODBYE, /* it is exiting */
};

struct rt_timer_sample {
	uint32_t periods; /* 1 and the overruns */
	uint32_t cpu;
	__u64 activity[RT_ACTIVITY_WORDS];
	char thread_name[RT_NAME_SIZE];
	__u64 frames[RT_USER_FRAMES + 1]; /* as many as the record's size says */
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
/* Appends an empty record, and waits a second at most for the reader to take it. */
void rt_timers_tell(enum rt_timer_record record);

/* Samples a thread of ours from @since on its CPU clock. Returns the timer, or -errno. */
int rt_timer_add(pid_t tid, uint64_t since);
void rt_timer_remove(int timer);

/* The kernel's encoding, for which libc needs a pthread_t. */
static inline clockid_t rt_thread_clock(pid_t tid)
{
	return (clockid_t)(~(unsigned)tid << 3 | 6);
}
