/* SPDX-License-Identifier: MIT */
/*
 * Threads that set their own timers, from birth. Only so does a short thread get one, and only so
 * has a thread its signal stack before its first signal.
 */
#pragma once

#include <stdbool.h>

/*
 * After rt_timers_start(): from now on, the threads that wrappers.h makes get timers. With
 * @unblock also those that block the signal, as a pool's often do.
 */
void rt_timer_births_start(bool unblock);
/*
 * Gives the calling thread one, as it is about to call @start. False unless they are started. For
 * NULL it is inside a call of ours, where its mask is not the program's.
 */
bool rt_timer_births_adopt(const void *start);
/* In the child of a fork, which has no timers. */
void rt_timer_births_forked(void);
/* Removes all those timers. */
void rt_timer_births_stop(void);
