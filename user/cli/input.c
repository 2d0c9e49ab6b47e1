// SPDX-License-Identifier: MIT
#include "user/cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/cli/cli.h"

static ssize_t read_input(void *context, void *data, size_t size)
{
	const struct cli_input *input = context;
	ssize_t got;

	fflush(stdout); /* a pipe may keep us waiting, and its events should show meanwhile */
	got = TEMP_FAILURE_RETRY(read(input->fd, data, size));
	return got < 0 ? -errno : got;
}

static int release(struct cli_input *input, int status)
{
	rt_trace_close(&input->trace);
	if (input->fd != STDIN_FILENO)
		close(input->fd);
	return status;
}

int cli_input_open(struct cli_input *input, const char *path)
{
	struct nt_source source = { .read = read_input, .context = input };
	bool piped = !strcmp(path, "-");
	const struct nt_read_status *status;

	input->name = piped ? "standard input" : path;
	if (piped && isatty(STDIN_FILENO))
		return cli_fail("standard input is a terminal; pipe a trace in, or name a file");
	input->fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
	if (input->fd < 0)
		return cli_fail("%s: %s", path, strerror(errno));
	if (rt_trace_open(&input->trace, &source))
		return release(input, cli_fail("out of memory"));
	status = nt_reader_status(input->trace.reader);
	if (status->ending == NT_REFUSED)
		return release(input, cli_fail("%s: %s", input->name, status->cause));
	return CLI_OK;
}

static int tell_ending(const struct cli_input *input, const struct nt_read_status *status)
{
	if (input->trace.error)
		return cli_fail("%s: stopped after %s events: %s", input->name,
				cli_count(input->trace.events),
				input->trace.error == -E2BIG
					? "its names or stacks pass the limit of 1 GB"
					: strerror(-input->trace.error));
	if (status->ending == NT_DAMAGED)
		return cli_fail("%s: damaged at offset %" PRIu64 ": %s; what came before was read",
				input->name, status->offset, status->cause);
	if (status->ending == NT_CUT)
		cli_warn("%s: cut at offset %" PRIu64 ": %s; what came before was read",
			 input->name, status->offset, status->cause);
	return CLI_OK;
}

int cli_input_close(struct cli_input *input)
{
	const struct nt_read_status *status = nt_reader_status(input->trace.reader);

	fflush(stdout);
	if (status->lost)
		cli_warn("%s: %s %s lost while recording; see --buffer-mb and --on-full",
			 input->name, cli_count(status->lost),
			 status->lost == 1 ? "event was" : "events were");
	if (status->disordered)
		cli_warn("%s: %s events could not be put in time order", input->name,
			 cli_count(status->disordered));
	return release(input, tell_ending(input, status));
}

void cli_input_profile(struct cli_input *input, struct rt_profile *profile)
{
	int err = rt_profile_add_samples(profile, &input->trace);

	if (err)
		input->trace.error = err;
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
