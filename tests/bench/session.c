// SPDX-License-Identifier: MIT
/* A session with default options to BENCH_OUTPUT; without that variable the event is off. */
#include <err.h>
#include <ringtrace.h>
#include <stdlib.h>

#include "tests/bench/tracer.h"

static struct ringtrace_session *session;

static void print_log(void *context, int level, const char *message)
{
	(void)context;
	if (level <= RINGTRACE_WARNING)
		warnx("%s", message);
}

void tracer_start(void)
{
	struct ringtrace_options options = { sizeof(options), .output = getenv("BENCH_OUTPUT") };

	ringtrace_set_log(print_log, NULL);
	if (options.output && ringtrace_session_start(&options, &session))
		errx(1, "cannot start the session");
}

uint64_t tracer_stop(void)
{
	struct ringtrace_stats stats = { .size = sizeof(stats) };

	if (session && ringtrace_session_stop(session, &stats))
		errx(1, "the session failed");
	return stats.lost;
}
