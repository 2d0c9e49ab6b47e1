// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/clocks.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "user/profiler/host.h"

/*
 * An interrupt stalls its CPU, in a virtual machine for tens of microseconds, and a thread that is
 * woken from there sleeps meanwhile. If its own CPU's clock always came just then, it would never
 * be seen. So each clock is slower by its own part of 0.2 %, and they drift through every phase.
 * None is faster, as 999 Hz would then keep step with whatever runs each millisecond.
 */
static uint64_t period_of(const struct rt_clocks *clocks, int cpu)
{
	uint32_t part = cpu * 0x9e3779b9; /* the golden ratio spreads them evenly */

	return clocks->period + (clocks->period / 500 * part >> 32);
}

static int open_clock(const struct rt_clocks *clocks, int cpu)
{
	struct perf_event_attr attr = {
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period_of(clocks, cpu),
		.exclude_idle = !clocks->with_idle,
		.disabled = 1,
	};
	int fd = rt_host_perf_event(attr, -1, cpu, -1), err;

	if (fd < 0 || !ioctl(fd, PERF_EVENT_IOC_SET_BPF, clocks->program))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

/* A CPU that goes offline, if only for a suspend, stops its events for good. */
static bool works(struct rt_clock *clock)
{
	uint64_t before = clock->count;

	if (!clock->on)
		return clock->fd >= 0;
	return read(clock->fd, &clock->count, sizeof(clock->count)) > 0 && clock->count != before;
}

static int renew_clock(struct rt_clocks *clocks, int cpu)
{
	struct rt_clock *clock;

	if ((size_t)cpu == rt_count(&clocks->by_cpu) &&
	    !rt_push(&clocks->by_cpu, (struct rt_clock){ .fd = -1 }))
		return -ENOMEM;
	clock = &clocks->by_cpu.items[cpu];
	if (works(clock))
		return 0;
	if (clock->fd >= 0)
		close(clock->fd);
	*clock = (struct rt_clock){ .fd = open_clock(clocks, cpu) };
	return clock->fd >= 0 || clock->fd == -ENODEV ? 0 : clock->fd;
}

int rt_clocks_open(struct rt_clocks *clocks)
{
	int err = 0;

	for (int cpu = 0; !err; cpu++)
		err = renew_clock(clocks, cpu);
	return err == -ERANGE ? 0 : err;
}

void rt_clock_switch(struct rt_clock *clock, bool on)
{
	if (clock->fd >= 0 && clock->on != on &&
	    !ioctl(clock->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
		clock->on = on;
}

void rt_clocks_close(struct rt_clocks *clocks)
{
	rt_each(clock, &clocks->by_cpu)
		if (clock->fd >= 0)
			close(clock->fd);
	rt_vector_free(&clocks->by_cpu);
}
