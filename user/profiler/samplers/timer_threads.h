/* SPDX-License-Identifier: MIT */
/* Keeps a timer on each of this process's threads. Nothing tells us of new ones, so we look. */
#pragma once

#include <pthread.h>

#include "user/base/map.h"

typedef rt_map(int) rt_timers_by_tid;

/* A zeroed one has not started. */
struct rt_timer_threads {
	rt_timers_by_tid timers;
	pthread_t thread;
	uint32_t bell;
	bool running;
};

int rt_timer_threads_start(struct rt_timer_threads *threads);
/* Removes every timer. */
void rt_timer_threads_stop(struct rt_timer_threads *threads);
