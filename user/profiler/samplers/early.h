/* SPDX-License-Identifier: MIT */
/*
 * Perf's clock for an ordinary user gives no sample in the kernel, and none of a thread that lives
 * for less than a period. Timers give both, but only one at each tick, and only in a program that
 * loads them and leaves them their signal. So they take the kernel's time and each thread's first
 * periods, and perf events all the rest. This leaves out perf's samples of those first periods.
 */
#pragma once

#include "user/base/map.h"
#include "user/profiler/processes/timeline.h"

struct rt_timed_thread {
	pid_t pid, tid;
	uint64_t since;
	int64_t early; /* how many more of its samples by perf the timers stand in for */
};

/* A zeroed one is empty. */
struct rt_early {
	rt_map(struct rt_timed_thread) threads; /* by tid */
	uint32_t kept;				/* by the last sweep */
};

void rt_early_note(struct rt_early *early, struct rt_timed_thread thread);
/* Moves perf's other samples from @taken, which it frees, to @timeline. Returns the lost. */
uint64_t rt_early_filter(struct rt_early *early, rt_timeline *timeline, rt_timeline *taken);
