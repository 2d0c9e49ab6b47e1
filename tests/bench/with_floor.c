// SPDX-License-Identifier: MIT
/* The least that any tracer does: read the counter, and store 32 bytes in a ring-sized buffer. */
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "tests/bench/tracer.h"

struct record {
	uint64_t header, time, id, value;
};

#define RING_SIZE (4 << 20)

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

/* A crowd of threads shares out what the CPUs' rings would have. */
static size_t own_size(void)
{
	size_t size = RING_SIZE;

	while (size * load_threads > RING_SIZE * (size_t)get_nprocs())
		size /= 2;
	return size;
}

static void write_small(struct record *ring, size_t mask, uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		ring[i & mask] = (struct record){ 1, read_counter(), i, (uint32_t)i };
		__asm__ volatile("" : : "r"(ring) : "memory");
	}
}

/* The value is a string or a kilobyte, which runs on over the next records. */
static void write_large(struct record *ring, size_t mask, uint64_t first, uint64_t end)
{
	bool text = load_shape == SHAPE_STRING;

	for (uint64_t i = first; i < end; i++) {
		size_t size = text ? strlen(load_text) + 1 : KILOBYTE;
		struct record *record = &ring[i * (1 + size / sizeof(*ring)) & mask];

		*record = (struct record){ 1, read_counter(), i, size };
		memcpy(record + 1, text ? (void *)load_text : load_bytes, size);
		__asm__ volatile("" : : "r"(ring) : "memory");
	}
}

void tracer_write(uint64_t first, uint64_t end)
{
	static __thread struct record *ring;
	static __thread size_t mask;

	if (!ring) {
		ring = aligned_alloc(4096, own_size() + 4096);
		mask = own_size() / sizeof(*ring) - 1;
	}
	if (!ring)
		err(1, "aligned_alloc");
	(load_shape == SHAPE_SMALL ? write_small : write_large)(ring, mask, first, end);
}

uint64_t tracer_settle(void)
{
	return 0;
}

uint64_t tracer_stop(void)
{
	return 0;
}
