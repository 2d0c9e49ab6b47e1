// SPDX-License-Identifier: MIT
/* `ringtrace doctor`: tries each fast path, and says why one does not work. */
#include <unistd.h>

#include "user/base/log.h"
#include "user/protocol/options/options.h"
#include "user/protocol/profiler.h"
#include "user/session/outputs/probe.h"
#include "user/tools/cli/cli.h"

static const char help[] =
	"Usage: ringtrace doctor\n"
	"\n"
	"Tries each fast path, as this user and in this container, and says how to\n"
	"get those that do not work. Exits with 0 either way.\n";

static char method[RT_METHOD_SIZE];

/* Samples ourselves for a moment, as nothing less shows what works. */
static const char *why_no_bpf(void)
{
	static char why[RT_WHY_SIZE];
	struct rt_profiler_config config = {
		.scope = RT_SCOPE_SELF,
		.pid = getpid(),
		.hz = 999,
		.no_bpf = rt_disabled() & RT_BPF,
		.no_perf = rt_disabled() & RT_PERF,
		.no_timers = rt_disabled() & RT_TIMERS,
		.log = rt_log,
	};
	const struct rt_profiler_ops *ops = rt_profiler_load(why);
	struct rt_profiler *profiler;
	char *reason;

	if (!ops || ops->open(&profiler, &config, why))
		return why;
	snprintf(method, sizeof(method), "%s", ops->method(profiler));
	ops->close(profiler);
	reason = strstr(method, ": ");
	if (!reason)
		return NULL;
	*reason = '\0';
	return reason + 2;
}

static const struct path {
	const char *name; /* as RINGTRACE_DISABLE has it */
	const char *(*why_not)(void);
	const char *with, *without;
} paths[] = {
	{ "rseq", rt_why_no_rseq, "events are appended without atomic instructions",
	  "events take the slower atomic rings" },
	{ "tsc", rt_why_no_counter, "timestamps come from the CPU's counter",
	  "timestamps come from the slower CLOCK_MONOTONIC" },
	{ "io_uring", rt_why_no_io_uring, "the trace is written while more is encoded",
	  "the trace goes out by plain writes" },
	{ "bpf", why_no_bpf, "CPU samples are taken in the kernel",
	  "there is no off-CPU time, --cgroup or -a, and samples cost more" },
	{ 0 },
};

int cli_doctor(int argc, char **argv)
{
	cli_next_option(argc, argv, help); /* it has none but --help */
	if (optind < argc)
		return cli_wrong_call(argv[0], "unexpected argument '%s'", argv[optind]);
	if (rt_disabled() < 0)
		return CLI_WRONG_CALL;
	for (const struct path *path = paths; path->name; path++) {
		const char *why = path->why_not();

		printf("%-9s %-4s %s\n", path->name, why ? "no" : "yes",
		       why ? path->without : path->with);
		if (why)
			rt_put_line(stdout, "%15s%s", "", why);
	}
	printf("\n%s%s\n", *method ? "CPU samples are taken by " : "There are no CPU samples",
	       method);
	return CLI_OK;
}
