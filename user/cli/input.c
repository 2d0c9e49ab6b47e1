// SPDX-License-Identifier: MIT
#include "user/cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/cli/cli.h"

static int add_input(struct rt_trace *trace, const char *path)
{
	const struct rt_input *input;

	if (!strcmp(path, "-") && isatty(STDIN_FILENO))
		return cli_fail("standard input is a terminal; pipe a trace in, or name a file");
	input = cli_allocated((void *)rt_trace_add(trace, path));
	if (input->status.ending == NT_REFUSED)
		return cli_fail("%s: %s", input->name, input->status.cause);
	return CLI_OK;
}

static void show_output(void)
{
	fflush(stdout);
}

int cli_input_open(struct rt_trace *trace, char *const *paths)
{
	int status = CLI_OK;

	trace->waiting = show_output;
	while (*paths && !status)
		status = add_input(trace, *paths++);
	if (status)
		rt_trace_close(trace);
	return status;
}

static int tell_ending(const char *name, const struct nt_read_status *status)
{
	if (status->lost)
		cli_warn("%s: %s %s lost while recording; see --buffer-mb and --on-full", name,
			 cli_count(status->lost), status->lost == 1 ? "event was" : "events were");
	if (status->disordered)
		cli_warn("%s: %s events could not be put in time order", name,
			 cli_count(status->disordered));
	if (status->ending == NT_REFUSED)
		return cli_fail("%s: %s", name, status->cause);
	if (status->ending == NT_DAMAGED)
		return cli_fail("%s: damaged at offset %" PRIu64 ": %s; what came before was read",
				name, status->offset, status->cause);
	if (status->ending == NT_CUT)
		cli_warn("%s: cut at offset %" PRIu64 ": %s; what came before was read", name,
			 status->offset, status->cause);
	return CLI_OK;
}

int cli_input_close(struct rt_trace *trace)
{
	int status = CLI_OK;

	fflush(stdout);
	for (size_t i = 0; i < trace->input_count; i++)
		status |= tell_ending(trace->inputs[i]->name, &trace->inputs[i]->status);
	if (trace->error)
		status = cli_fail("%s: stopped after %s events: %s", trace->input->name,
				  cli_count(trace->events),
				  trace->error == -E2BIG
					  ? "its names or stacks pass the limit of 1 GB"
					  : strerror(-trace->error));
	rt_trace_close(trace);
	return status;
}

static const struct {
	const char *name, *lack;
} profiles[] = {
	[RT_PROFILE_CPU] = { "cpu",
			     "no CPU samples; take some with 'ringtrace record', or set RINGTRACE_SAMPLE_HZ in the program" },
	[RT_PROFILE_OFF_CPU] = { "off-cpu",
				 "no off-CPU time; take some with 'ringtrace record --off-cpu', or set RINGTRACE_OFF_CPU=1 in the program. A wait that began before the recording is not seen" },
};

enum rt_profile_kind cli_profile_kind(const char *command, const char *name)
{
	for (size_t i = 0; i < sizeof(profiles) / sizeof(*profiles); i++)
		if (!strcasecmp(name, profiles[i].name))
			return i;
	exit(cli_wrong_call(command, "unknown profile '%s'; there are: cpu, off-cpu", name));
}

const char *cli_profile_lack(const struct rt_profile *profile)
{
	return profiles[profile->kind].lack;
}
