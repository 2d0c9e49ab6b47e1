// SPDX-License-Identifier: MIT
#include "user/profiler/perf_ring.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/host.h"

/* A user may lock 516 KiB for each CPU, in all sessions together, before ulimit -l counts. */
#define RING_SIZE (128 << 10)
#define MIN_RING_SIZE (16 << 10)
#define MAX_SIDE_RECORD (PATH_MAX + 256)
/*
 * The least that the record of a file's mapping takes. A thread's start or exit is 40 bytes, and no
 * event has mappings without those. Each wake-up costs the thread that causes it an interrupt.
 */
#define WAKE_BYTES 96
#define MAX_RECORD (1 << 16)
#define CPUS "/sys/devices/system/cpu/"

static int map_ring(struct rt_perf_ring *ring, size_t most, size_t least)
{
	size_t page = getpagesize();
	int err = -ENOMEM;

	for (size_t size = most; size >= MAX(least, page); size /= 2) {
		ring->page =
			mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
		if (ring->page != MAP_FAILED)
			return 0;
		err = errno == EPERM ? -ENOMEM : -errno;
	}
	close(ring->fd);
	return err;
}

static bool is_absent(int cpu)
{
	char path[64];

	snprintf(path, sizeof(path), CPUS "cpu%d", cpu);
	return access(path, F_OK) && !access(CPUS "cpu0", F_OK);
}

/* The event that owns a ring takes no records itself. One on our own thread needs no privilege. */
static int open_owner(int cpu, bool ours, uint32_t watermark)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
		.exclude_kernel = 1,
		.watermark = 1,
		.wakeup_watermark = watermark,
	};
	int fd = rt_host_perf_event(attr, ours ? 0 : -1, cpu, -1);

	if (fd < 0 || !ours || !is_absent(cpu))
		return fd;
	close(fd);
	return -ENODEV;
}

int rt_perf_ring_open(struct rt_perf_ring *ring, int cpu, size_t size)
{
	uint32_t watermark = size / 4 ?: WAKE_BYTES;
	int fd = size ? -EACCES : open_owner(cpu, false, watermark);

	if (fd == -EACCES)
		fd = open_owner(cpu, true, watermark);
	*ring = (struct rt_perf_ring){ cpu, fd, size ? MAX_RECORD : MAX_SIDE_RECORD, NULL, 0 };
	return fd < 0 ? fd : map_ring(ring, size ?: RING_SIZE, size ?: MIN_RING_SIZE);
}

void rt_perf_ring_close(struct rt_perf_ring *ring)
{
	munmap(ring->page, ring->page->data_offset + ring->page->data_size);
	close(ring->fd);
}

bool rt_perf_ring_has_stopped(struct rt_perf_ring *ring)
{
	uint64_t before = ring->enabled_ns;
	struct {
		uint64_t count, enabled_ns;
	} value;

	if (read(ring->fd, &value, sizeof(value)) == sizeof(value))
		ring->enabled_ns = value.enabled_ns;
	return ring->enabled_ns == before;
}

bool rt_perf_ring_read(struct rt_perf_ring *ring, rt_perf_record_fn *visit, void *context)
{
	struct perf_event_mmap_page *page = ring->page;
	uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE), tail = page->data_tail;
	const char *data = (const char *)page + page->data_offset;
	union {
		struct perf_event_header header;
		uint64_t words[MAX_RECORD / sizeof(uint64_t)];
	} record;

	for (uint64_t at = tail; at < head; at += record.header.size) {
		size_t offset = at % page->data_size;
		const struct perf_event_header *header = (const void *)(data + offset);
		size_t first = page->data_size - offset;

		record.header = *header;
		if (header->size > first) {
			memcpy(mempcpy(&record, header, first), data, header->size - first);
			header = &record.header;
		}
		visit(context, header);
	}
	__atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
	/* The kernel tells of loss only with the next record, which may never come. */
	return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - tail + ring->max_record <=
	       page->data_size;
}
