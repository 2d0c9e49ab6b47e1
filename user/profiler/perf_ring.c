// SPDX-License-Identifier: MIT
#include "user/profiler/perf_ring.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* A user may lock 516 KiB for each CPU, in all sessions together, before ulimit -l counts. */
#define RING_SIZE (128 << 10)
#define MIN_RING_SIZE (16 << 10)
#define MAX_RECORD (PATH_MAX + 256)

static int map_ring(struct rt_perf_ring *ring)
{
	size_t page = getpagesize();

	for (size_t size = RING_SIZE; size >= MAX(MIN_RING_SIZE, page); size /= 2) {
		ring->page =
			mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
		if (ring->page != MAP_FAILED)
			return 0;
	}
	return errno == EPERM ? -ENOMEM : -errno;
}

int rt_perf_ring_open(struct rt_perf_ring *ring, int cpu)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.watermark = 1,
		.wakeup_watermark = 1,
	};
	int err;

	ring->cpu = cpu;
	ring->fd = rt_host_perf_event(attr, -1, cpu);
	if (ring->fd < 0)
		return ring->fd;
	err = map_ring(ring);
	if (err)
		close(ring->fd);
	return err;
}

void rt_perf_ring_close(struct rt_perf_ring *ring)
{
	munmap(ring->page, ring->page->data_offset + ring->page->data_size);
	close(ring->fd);
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t at, void *out, size_t size)
{
	const char *data = (const char *)page + page->data_offset;
	size_t offset = at % page->data_size, first = MIN(size, page->data_size - offset);

	memcpy(mempcpy(out, data + offset, first), data, size - first);
}

bool rt_perf_ring_read(struct rt_perf_ring *ring, rt_perf_record_fn *visit, void *context)
{
	struct perf_event_mmap_page *page = ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	union {
		struct perf_event_header header;
		uint64_t words[MAX_RECORD / sizeof(uint64_t)];
	} record;

	for (uint64_t at = tail; at < head; at += record.header.size) {
		copy_out(page, at, &record, sizeof(record.header));
		if (record.header.size > sizeof(record))
			continue;
		copy_out(page, at, &record, record.header.size);
		visit(context, &record.header);
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	/* The kernel tells of loss only with the next record, which may never come. */
	return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - tail + MAX_RECORD <=
	       page->data_size;
}
