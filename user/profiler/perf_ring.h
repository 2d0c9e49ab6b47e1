/* SPDX-License-Identifier: MIT */
/* A CPU's perf ring, into which other events on that CPU can be told to write. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rt_perf_ring {
	int cpu;
	int fd; /* to poll */
	uint32_t max_record;
	struct perf_event_mmap_page *page;
	uint64_t enabled_ns; /* when it was last asked */
};

/*
 * With a @size it is for samples, and readable when a quarter full; -ENOMEM if so much cannot be
 * locked. With 0 it is for side-band records, and readable from the first mapping on. Otherwise
 * it fails as rt_host_perf_event().
 */
int rt_perf_ring_open(struct rt_perf_ring *ring, int cpu, size_t size);
void rt_perf_ring_close(struct rt_perf_ring *ring);
/* Whether the events of its CPU have stopped for good: it went offline, if only for a suspend. */
bool rt_perf_ring_has_stopped(struct rt_perf_ring *ring);

/* Returns false if the ring was so full that records may have been lost after these. */
typedef void rt_perf_record_fn(void *context, const struct perf_event_header *record);
bool rt_perf_ring_read(struct rt_perf_ring *ring, rt_perf_record_fn *visit, void *context);
