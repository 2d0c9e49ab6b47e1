/* SPDX-License-Identifier: MIT */
/* What the programs that get sampled share. */
#pragma once

#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

/* A function that keeps its name and its frame. */
#ifdef __clang__
#define FRAME static __attribute__((noinline, disable_tail_calls))
#else
#define FRAME \
	static __attribute__((noipa, optimize("no-optimize-sibling-calls,no-omit-frame-pointer")))
#endif

static inline long thread_cpu_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Spends @us of CPU time, nearly all of it in the caller's own code. */
static inline __attribute__((always_inline)) void burn(long us)
{
	for (long end = thread_cpu_us() + us; thread_cpu_us() < end;)
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("");
}

/* With the children that were waited for. */
static inline long process_cpu_ms(void)
{
	struct timespec self;
	struct rusage children;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &self);
	getrusage(RUSAGE_CHILDREN, &children);
	return (self.tv_sec + children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1000 +
	       (self.tv_nsec / 1000 + children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1000;
}

static long cpu_ms_at_start;

static inline void start_cpu_time(void)
{
	cpu_ms_at_start = process_cpu_ms();
}

static inline void print_cpu_time(void)
{
	printf("%ld\n", process_cpu_ms() - cpu_ms_at_start);
}

static inline void wait_for_input(void)
{
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
}
