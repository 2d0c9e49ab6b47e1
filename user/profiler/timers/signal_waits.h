/* SPDX-License-Identifier: MIT */
/*
 * A program that blocks all signals and waits for any of them may take any for an order to quit.
 * These stand in for its calls, and keep a timer's signal from it.
 */
#pragma once

#include <signal.h>

typedef __typeof__(sigtimedwait) rt_sigtimedwait_fn;

int rt_sigtimedwait(rt_sigtimedwait_fn *original, const sigset_t *set, siginfo_t *info,
		    const struct timespec *timeout);
int rt_sigwait(rt_sigtimedwait_fn *original, const sigset_t *set, int *number);
int rt_signalfd(int fd, const sigset_t *set, int flags);
