/* SPDX-License-Identifier: MIT */
/* Timers in a program that samples itself, where nothing was preloaded. One session has them. */
#pragma once

#include "ring/set.h"

/* Fails as rt_timers_start(). Once it has set @has_signal, it must be stopped. */
int rt_timer_self_start(const struct ring_set *rings, uint64_t period, bool *has_signal);
/* As the profiler's adopt(). */
void rt_timer_self_adopt(void);
/* False if the rings must stay mapped. */
bool rt_timer_self_stop(void);
