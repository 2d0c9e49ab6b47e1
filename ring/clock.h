/* SPDX-License-Identifier: MIT */
/*
 * Writers stamp records with the CPU's raw counter where the kernel trusts it, else with
 * CLOCK_MONOTONIC. The reader reads both clocks before each pass, and places a counter stamp on
 * the line between its last two readings, so there is nothing to calibrate and nothing to drift.
 */
#pragma once

#include "ring/layout.h"
#include "user/base/system.h"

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

/* Whether the kernel keeps its own time by the counter. Its watchdog can end that. */
bool ring_counter_trusted(void);

struct ring_instant {
	uint64_t counter;
	uint64_t ns;
};

/* Maps the stamps from @stamp to @stamp + @width onto time from @ns on. */
struct ring_line {
	uint64_t stamp, width, ns;
	uint64_t slope; /* ns per tick, times 2^RING_SLOPE_BITS */
};

/* Enough for counters of 250 kHz and up, and for spans of weeks. */
#define RING_SLOPE_BITS 52

struct ring_span {
	struct ring_instant from, to;
	struct ring_instant now;   /* @to, before the span was shortened */
	struct ring_line lines[2]; /* for stamps without and with RING_STAMP_NS */
};

/* Makes @span run from its old end to now. A zeroed span needs this once before it is used. */
void ring_span_advance(struct ring_span *span);
/* Makes it end just after @ns, if that is sooner. The next advance goes on from there. */
bool ring_span_shorten(struct ring_span *span, uint64_t ns);

static inline const struct ring_line *ring_span_line(const struct ring_span *span, uint64_t stamp)
{
	return &span->lines[stamp >= RING_STAMP_NS];
}

/* Whether @stamp was yet to come when @span was made. */
static inline bool ring_is_future(const struct ring_span *span, uint64_t stamp)
{
	return stamp > (stamp < RING_STAMP_NS ? span->now.counter : span->now.ns | RING_STAMP_NS);
}

/* The high half of a product needs no shift, which some CPUs are slow at. */
static inline uint64_t ring_line_ns(const struct ring_line *line, uint64_t ticks)
{
	return line->ns +
	       (uint64_t)((__uint128_t)(ticks << (64 - RING_SLOPE_BITS)) * line->slope >> 64);
}

/* A stamp from before the span is given its start, and one from after it UINT64_MAX. */
static inline uint64_t ring_span_ns(const struct ring_span *span, uint64_t stamp)
{
	const struct ring_line *line = ring_span_line(span, stamp);

	if (stamp - line->stamp > line->width)
		return stamp < line->stamp ? line->ns : UINT64_MAX;
	return ring_line_ns(line, stamp - line->stamp);
}
