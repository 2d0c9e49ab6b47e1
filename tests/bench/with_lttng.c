// SPDX-License-Identifier: MIT
/* LTTng-UST. lttng.sh runs the session, and reads its loss. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include <err.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/bench/lttng_provider.h"
#include "tests/bench/tracer.h"

void tracer_start(void)
{
	if (!lttng_ust_tracepoint_enabled(bench, pair))
		errx(1, "no LTTng session takes the event");
}

void tracer_write(uint64_t first, uint64_t end)
{
	if (load_shape == SHAPE_SMALL)
		for (uint64_t i = first; i < end; i++)
			lttng_ust_tracepoint(bench, pair, i, (uint32_t)i);
	else if (load_shape == SHAPE_STRING)
		for (uint64_t i = first; i < end; i++)
			lttng_ust_tracepoint(bench, text, i, load_text);
	else
		for (uint64_t i = first; i < end; i++)
			lttng_ust_tracepoint(bench, block, i, load_bytes, KILOBYTE);
}

/* In lttng.sh's namespace, the other processes are the daemons and the script that waits for us. */
uint64_t tracer_settle(void)
{
	uint64_t ns = 0;
	glob_t names;

	if (glob("/proc/[0-9]*", 0, NULL, &names))
		errx(1, "cannot list processes");
	for (size_t i = 0; i < names.gl_pathc; i++) {
		pid_t pid = (pid_t)strtol(names.gl_pathv[i] + strlen("/proc/"), NULL, 10);
		struct timespec time;
		clockid_t clock;

		if (pid != getpid() && !clock_getcpuclockid(pid, &clock) &&
		    !clock_gettime(clock, &time))
			ns += time.tv_sec * 1000000000ull + time.tv_nsec;
	}
	globfree(&names);
	return ns;
}

uint64_t tracer_stop(void)
{
	return 0;
}
