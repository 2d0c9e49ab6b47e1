// SPDX-License-Identifier: MIT
/* The least that any tracer does: read the counter, and store 32 bytes in a ring-sized buffer. */
#include <err.h>
#include <stdlib.h>

#include "tests/bench/tracer.h"

struct record {
	uint64_t header, time, id, value;
};

#define RECORDS ((4 << 20) / sizeof(struct record))

static uint64_t read_counter(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	uint64_t ticks;

	__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
	return ticks;
#endif
}

void tracer_start(void)
{
}

void tracer_write(uint64_t first, uint64_t end)
{
	static __thread struct record *own;
	struct record *ring = own = own ?: aligned_alloc(4096, RECORDS * sizeof(*ring));

	if (!ring)
		err(1, "aligned_alloc");
	for (uint64_t i = first; i < end; i++) {
		ring[i % RECORDS] = (struct record){ 1, read_counter(), i, (uint32_t)i };
		__asm__ volatile("" : : "r"(ring) : "memory");
	}
}

uint64_t tracer_stop(void)
{
	return 0;
}
