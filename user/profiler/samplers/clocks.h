/* SPDX-License-Identifier: MIT */
/*
 * A clock event for every CPU, which runs a BPF program.
 *
 * Events of each thread's own would need no affinity.h. But such a clock starts anew with every
 * thread, so one that lives for less than a period is never sampled; it sets a timer at every
 * context switch; and opening them one by one misses or doubles the threads that are born
 * meanwhile.
 */
#pragma once

#include "user/base/vector.h"

struct rt_clock {
	int fd; /* negative while the CPU is offline */
	bool on;
	uint64_t count; /* at the last look */
};

/* Set the first three and leave the rest zero. */
struct rt_clocks {
	int program;
	uint64_t period;
	bool with_idle;
	rt_vector(struct rt_clock) by_cpu;
};

/* Gives each CPU that has no working clock one that is off. Call it again to cover new CPUs. */
int rt_clocks_open(struct rt_clocks *clocks);
/* Needs no privilege, which a program that samples itself may have given up. */
void rt_clock_switch(struct rt_clock *clock, bool on);
void rt_clocks_close(struct rt_clocks *clocks);
