/* SPDX-License-Identifier: MIT */
/* The CPU clocks of any thread or process, and the length of the kernel's tick. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

enum rt_cpu_clock {
	RT_PROCESS_TIME = 2,
	RT_THREAD_TICKS = 4,
	RT_THREAD_USER_TICKS = 5,
	RT_THREAD_TIME = 6,
};

/* The kernel's encoding: libc needs a pthread_t, and has no clocks of ticks. @id 0 is ours. */
static inline clockid_t rt_cpu_clock(pid_t id, enum rt_cpu_clock kind)
{
	return (clockid_t)(~(unsigned)id << 3 | kind);
}

/* In ns. */
static inline int64_t rt_kernel_tick(void)
{
	struct timespec tick;

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return tick.tv_nsec;
}
