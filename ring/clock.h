/* SPDX-License-Identifier: MIT */
/*
 * Writers stamp records with the CPU's raw counter where the kernel trusts it, else with
 * CLOCK_MONOTONIC. The reader reads both clocks before each pass, and places a counter stamp on
 * the line between its last two readings, so there is nothing to calibrate and nothing to drift.
 */
#pragma once

#include <time.h>

#include "ring/layout.h"
#include "ring/system.h"

/* Marks a stamp that is in nanoseconds already. */
#define RING_STAMP_NS (1ull << 63)

#ifdef __x86_64__
#define RING_COUNTER_NAME "tsc"

static inline uint64_t ring_counter(void)
{
	return __builtin_ia32_rdtsc();
}

static inline void ring_counter_fence(void)
{
	__asm__ volatile("lfence" ::: "memory");
}
#else
#define RING_COUNTER_NAME "arch_sys_counter"

static inline uint64_t ring_counter(void)
{
	uint64_t value;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
	return value & ~RING_STAMP_NS;
}

static inline void ring_counter_fence(void)
{
	__asm__ volatile("isb" ::: "memory");
}
#endif

static inline uint64_t ring_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * RING_SECOND + now.tv_nsec;
}

/* Whether the kernel keeps its own time by the counter. Its watchdog can end that. */
bool ring_counter_trusted(void);

struct ring_instant {
	uint64_t counter;
	uint64_t ns;
};

struct ring_span {
	struct ring_instant from, to;
	uint64_t ns_per_tick; /* times 2^32 */
};

/* Makes @span run from its old end to now. A zeroed span needs this once before it is used. */
void ring_span_advance(struct ring_span *span);

/* A stamp from before the span is given its start. */
static inline uint64_t ring_span_ns(const struct ring_span *span, uint64_t stamp)
{
	if (__builtin_expect((int64_t)stamp < (int64_t)span->from.counter, 0))
		return stamp & RING_STAMP_NS ? stamp & ~RING_STAMP_NS : span->from.ns;
	return span->from.ns +
	       (uint64_t)((__uint128_t)(stamp - span->from.counter) * span->ns_per_tick >> 32);
}
