// SPDX-License-Identifier: MIT
#include "user/tools/cli/result.h"

#include <sys/stat.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/tools/cli/input/input.h"
#include "user/tools/cli/output.h"

static bool overwrites_input(const struct cli_result *result, const struct rt_trace *trace)
{
	struct stat out;

	if ((result->path ? stat(result->path, &out) : fstat(STDOUT_FILENO, &out)) ||
	    !S_ISREG(out.st_mode))
		return false;
	for (size_t i = 0; i < trace->input_count; i++)
		if (rt_is_file(trace->inputs[i]->piped ? "/proc/self/fd/0" : trace->inputs[i]->name,
			       &out))
			return true;
	return result->other && rt_is_file(result->other, &out);
}

int cli_result_open(struct cli_result *result, const struct rt_trace *trace)
{
	if (overwrites_input(result, trace))
		return cli_wrong_call(result->command, "the output %s is also an input",
				      result->path ?: "-");
	if (cli_output_check(result->path, result->is_trace))
		return CLI_FAILED;
	result->out = cli_output_open(result->path);
	if (!result->out)
		return cli_fail("%s: %s", result->path, strerror(errno));
	if (!isatty(fileno(result->out)))
		return CLI_OK;
	cli_progress_forbid();
	if (!result->binary)
		return CLI_OK;
	cli_output_close(result->out, false);
	return cli_wrong_call(result->command,
			      "%s is not for a terminal: use -o FILE, or redirect standard output",
			      result->binary);
}

int cli_result_close(const struct cli_result *result, int status)
{
	int err = cli_output_close(result->out, !status);

	return err && !status ? cli_fail("%s: %s", result->path, strerror(-err)) : status;
}
