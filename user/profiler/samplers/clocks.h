/* SPDX-License-Identifier: MIT */
/*
 * A clock event on every CPU, which runs a BPF program.
 *
 * Events of each thread's own would leave the rest of the machine alone. But such a clock starts
 * anew with every thread, so one that lives for less than a period is never sampled; and opening
 * them one by one misses or doubles the threads that are born meanwhile.
 */
#pragma once

#include "user/base/vector.h"

struct rt_clock {
	int fd;		/* negative while the CPU is offline */
	uint64_t count; /* at the last look */
};

/* Set the first three and leave the rest zero. */
struct rt_clocks {
	int program;
	uint64_t period;
	bool with_idle;
	rt_vector(struct rt_clock) by_cpu;
};

/* Starts a clock on each CPU that has none running. Call it again to cover new CPUs. */
int rt_clocks_start(struct rt_clocks *clocks);
void rt_clocks_stop(struct rt_clocks *clocks);
