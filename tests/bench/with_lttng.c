// SPDX-License-Identifier: MIT
/* LTTng-UST. lttng.sh runs the session, and reads its loss. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include <err.h>

#include "tests/bench/lttng_provider.h"
#include "tests/bench/tracer.h"

void tracer_start(void)
{
	if (!lttng_ust_tracepoint_enabled(bench, pair))
		errx(1, "no LTTng session takes the event");
}

void tracer_write(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		lttng_ust_tracepoint(bench, pair, i, (uint32_t)i);
}

uint64_t tracer_stop(void)
{
	return 0;
}
