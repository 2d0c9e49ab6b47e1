// SPDX-License-Identifier: MIT
/* The profile that a command is asked for, and what to say if a trace has none. */
#include <stdlib.h>

#include "user/tools/cli/input/input.h"

#define NO_ALLOCATIONS \
	"no allocations; take some with 'ringtrace record --alloc', or --alloc=4KB if the program allocates little. One with its own malloc linked in statically hides them"

int cli_input_baseline(struct rt_profile *profile, const struct cli_filter *filter, char *path)
{
	struct rt_trace trace = { .timed = true };

	if (cli_input_open(&trace, filter, (char *[]){ path, NULL }))
		return CLI_FAILED;
	rt_profile_read(profile, &trace);
	if (!profile->weight)
		cli_fail("nothing to compare with: %s has %s", path,
			 cli_profile_lack(&trace, profile));
	else if (profile->truncated + profile->broken)
		cli_warn("%s: %.1f%% of its stacks were cut short", path,
			 100 * (double)(profile->truncated + profile->broken) /
				 (double)profile->weight);
	return cli_input_close(&trace);
}

enum rt_profile_kind cli_profile_kind(const char *command, const char *name)
{
	enum rt_profile_kind kind;

	if (rt_profile_kind_parse(name, &kind))
		return kind;
	exit(cli_wrong_call(
		command, "unknown profile '%s'; there are: cpu, off-cpu, alloc, live, exceptions",
		name));
}

const char *cli_profile_lack(const struct rt_trace *trace, const struct rt_profile *profile)
{
	static const struct {
		const char *filtered, *whole;
	} lacks[] = {
		[RT_PROFILE_CPU] = { "no CPU samples that pass the filters",
				     "no CPU samples; take some with 'ringtrace record', or set RINGTRACE_SAMPLE_HZ in the program" },
		[RT_PROFILE_OFF_CPU] = { "no off-CPU time that passes the filters",
					 "no off-CPU time; take some with 'ringtrace record --off-cpu', or set RINGTRACE_OFF_CPU=1 in the program. A wait that began before the recording is not seen" },
		[RT_PROFILE_ALLOC] = { "no allocations that pass the filters", NO_ALLOCATIONS },
		[RT_PROFILE_LIVE] = { "no allocations that pass the filters", NO_ALLOCATIONS },
		[RT_PROFILE_EXCEPTIONS] = { "no exceptions that pass the filters",
					    "no exceptions; take them with 'ringtrace record --exceptions'. A program with libstdc++ linked in statically hides its throws" },
	};

	if (profile->kind == RT_PROFILE_LIVE && trace->held.wanted)
		return "no sampled block that is still held";
	return rt_filter_is_set(&trace->filter) ? lacks[profile->kind].filtered
						: lacks[profile->kind].whole;
}
