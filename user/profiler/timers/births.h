/* SPDX-License-Identifier: MIT */
/*
 * Threads that set their own timers, from birth. Only so does a short thread get one, and only so
 * has a thread its signal stack before its first signal.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <threads.h>

/*
 * After rt_timers_start(): from now on, the threads of the functions below get timers. With
 * @unblock also those that block the signal, as a pool's often do.
 */
void rt_timer_births_start(bool unblock);
/* Gives the calling thread one too. False unless they are started. */
bool rt_timer_births_adopt(void);
/* In the child of a fork, which has no timers. */
void rt_timer_births_forked(void);
/* Removes all those timers. */
void rt_timer_births_stop(void);

/* These stand in for @create. */
int rt_timed_pthread_create(__typeof__(pthread_create) *create, pthread_t *thread,
			    const pthread_attr_t *attributes, void *(*run)(void *), void *argument);
int rt_timed_thrd_create(__typeof__(thrd_create) *create, thrd_t *thread, thrd_start_t run,
			 void *argument);
