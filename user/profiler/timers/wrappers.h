/* SPDX-License-Identifier: MIT */
/*
 * What stands in for libc's functions in a program that has timers. libringtrace-preload.so exports
 * these, and the profiler patches them into a program that samples itself.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <threads.h>

/* What they call in turn. A library that exports them must set these first. */
extern struct rt_originals {
	__typeof__(pthread_create) *pthread_create;
	__typeof__(thrd_create) *thrd_create;
	__typeof__(sigtimedwait) *sigtimedwait;
} rt_originals;

/* These give a thread a timer from its birth. */
__typeof__(pthread_create) rt_pthread_create;
__typeof__(thrd_create) rt_thrd_create;

/*
 * A program that blocks all signals and waits for any of them may take any for an order to quit.
 * These keep a timer's signal from it.
 */
__typeof__(sigtimedwait) rt_sigtimedwait;
__typeof__(sigwaitinfo) rt_sigwaitinfo;
__typeof__(sigwait) rt_sigwait;
__typeof__(signalfd) rt_signalfd;
