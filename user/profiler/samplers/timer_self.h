/* SPDX-License-Identifier: MIT */
/* Timers in a program that samples itself, where nothing was preloaded. */
#pragma once

#include "ring/set.h"
#include "user/profiler/samplers/timer_threads.h"

/* A zeroed one has not started. */
struct rt_timer_self {
	struct rt_timer_threads threads;
	bool has_signal;
};

/* Fails as rt_timers_start(). Stop @self also then. */
int rt_timer_self_start(struct rt_timer_self *self, const struct ring_set *rings, uint64_t period);
/* As the profiler's adopt(). */
void rt_timer_self_adopt(void);
/* False if the rings must stay mapped. */
bool rt_timer_self_stop(struct rt_timer_self *self);
