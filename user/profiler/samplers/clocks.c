// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/clocks.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "user/profiler/host.h"

static int open_clock(const struct rt_clocks *clocks, int cpu)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = clocks->period,
		.exclude_idle = !clocks->with_idle,
		.disabled = 1,
	};
	int fd = rt_host_perf_event(attr, -1, cpu, -1), err;

	if (fd < 0 || (!ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program) &&
		       !ioctl(fd, PERF_EVENT_IOC_ENABLE, 0)))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

/* A CPU that goes offline, if only for a suspend, stops its events for good. */
static bool is_running(struct rt_clock *clock)
{
	uint64_t before = clock->count;

	return clock->fd >= 0 && read(clock->fd, &clock->count, sizeof(clock->count)) > 0 &&
	       clock->count != before;
}

static int start_clock(struct rt_clocks *clocks, int cpu)
{
	struct rt_clock *clock;

	if ((size_t)cpu == rt_count(&clocks->by_cpu) &&
	    !rt_push(&clocks->by_cpu, (struct rt_clock){ .fd = -1 }))
		return -ENOMEM;
	clock = &clocks->by_cpu.items[cpu];
	if (is_running(clock))
		return 0;
	if (clock->fd >= 0)
		close(clock->fd);
	*clock = (struct rt_clock){ .fd = open_clock(clocks, cpu) };
	return clock->fd >= 0 || clock->fd == -ENODEV ? 0 : clock->fd;
}

int rt_clocks_start(struct rt_clocks *clocks)
{
	int err = 0;

	for (int cpu = 0; !err; cpu++)
		err = start_clock(clocks, cpu);
	return err == -ERANGE ? 0 : err;
}

void rt_clocks_stop(struct rt_clocks *clocks)
{
	rt_each(clock, &clocks->by_cpu)
		if (clock->fd >= 0)
			close(clock->fd);
	rt_vector_free(&clocks->by_cpu);
}
