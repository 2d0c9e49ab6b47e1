// SPDX-License-Identifier: MIT
/* The counters of every program. The provider, and the first two, have .NET's names and units. */
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/library/counters/counter.h"
#include "user/library/events/registry.h"

static uint64_t cpu_ns(void)
{
	return rt_time(CLOCK_PROCESS_CPUTIME_ID);
}

unsigned rt_counter_cpus(void)
{
	cpu_set_t allowed[8];

	return sched_getaffinity(getpid(), sizeof(allowed), allowed)
		       ? ring_possible_cpus()
		       : (unsigned)CPU_COUNT_S(sizeof(allowed), allowed);
}

static double resident_mb(void)
{
	char line[128];

	/* /proc/self shows no memory once the first thread has ended. */
	if (!rt_read_line("/proc/thread-self/statm", line, sizeof(line)))
		return NAN;
	return (double)strtoull(strchrnul(line, ' '), NULL, 10) * getpagesize() / 1e6;
}

static double threads(void)
{
	struct stat tasks;

	return stat("/proc/self/task", &tasks) ? NAN : (double)tasks.st_nlink - 2;
}

static uint64_t events_written(void)
{
	return rt_events_totals().written;
}

static uint64_t events_lost(void)
{
	return rt_events_totals().lost;
}

#define BUILT_IN(following, ...)                                                  \
	{                                                                         \
		following, NULL, "System.Runtime", __VA_ARGS__, .declarations = 1 \
	}
#define AND(index) (rt_built_in_counters + (index))

struct rt_counter rt_built_in_counters[] = {
	BUILT_IN(AND(1), "cpu-usage", "CPU Usage", "%", RT_KIND_SHARE, .total = cpu_ns),
	BUILT_IN(AND(2), "working-set", "Working Set", "MB", RINGTRACE_KIND_GAUGE,
		 .gauge = resident_mb),
	BUILT_IN(AND(3), "thread-count", "Thread Count", "", RINGTRACE_KIND_GAUGE,
		 .gauge = threads),
	BUILT_IN(AND(4), "events-written", "Events Written", "", RINGTRACE_KIND_SUM,
		 .total = events_written),
	BUILT_IN(NULL, "events-lost", "Events Lost", "", RINGTRACE_KIND_SUM, .total = events_lost),
};
