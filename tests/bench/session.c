// SPDX-License-Identifier: MIT
/* A session to BENCH_OUTPUT; without that variable the event is off. */
#include <err.h>
#include <fcntl.h>
#include <ringtrace.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/bench/tracer.h"

static struct ringtrace_session *session;
static const char *output;

static void print_log(void *context, int level, const char *message)
{
	(void)context;
	if (level <= RINGTRACE_WARNING)
		warnx("%s", message);
}

static uint64_t number(const char *variable)
{
	return strtoull(getenv(variable) ?: "0", NULL, 10);
}

void tracer_start(void)
{
	struct ringtrace_options options = { sizeof(options), .output = getenv("BENCH_OUTPUT"),
					     .rotate_bytes = number("BENCH_ROTATE_BYTES"),
					     .flight_bytes = number("BENCH_FLIGHT_BYTES") };

	output = options.output;
	ringtrace_set_log(print_log, NULL);
	if (options.output && ringtrace_session_start(&options, &session))
		errx(1, "cannot start the session");
}

/* LTTng's daemon writes its pages back and frees them itself. With BENCH_SYNC we pay for that too.
 */
uint64_t tracer_settle(void)
{
	int fd;

	if (!number("BENCH_SYNC"))
		return 0;
	fd = open(output, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fdatasync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED))
		err(1, "cannot sync %s", output);
	close(fd);
	return 0;
}

uint64_t tracer_stop(void)
{
	struct ringtrace_stats stats = { .size = sizeof(stats) };

	if (session && ringtrace_session_stop(session, &stats) && !number("BENCH_MAY_FAIL"))
		errx(1, "the session failed");
	return stats.lost;
}
