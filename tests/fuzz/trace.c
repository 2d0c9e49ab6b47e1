// SPDX-License-Identifier: MIT
/* The reader, and the commands on top of it. An input is a trace, and a last byte that picks one.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/output.h"
#include "tests/fuzz/read_back.h"
#include "tests/fuzz/written.h"
#include "user/cli/cli.h"

#pragma weak cli_convert /* only the long run pays for compiling the formats */

#define PART_FROM 2500
#define PART_TO 5000

static const struct command {
	int (*run)(int argc, char **argv);
	enum fuzz_form form;
	char *arguments[3]; /* "" stands for the trace */
} commands[] = {
	{ cli_info, FUZZ_TEXT, { NULL } },
	{ cli_info, FUZZ_JSON, { "--json", "" } },
	{ cli_dump, FUZZ_TEXT, { "--from=2us", "--to=1ms" } },
	{ cli_dump, FUZZ_JSON, { "--json" } },
	{ cli_report, FUZZ_TEXT, { "--diff", "" } },
	{ cli_report, FUZZ_TEXT, { "--tree", "--slower-than=1ms" } },
	{ cli_report, FUZZ_TEXT, { "--callers=a", "--profile=off-cpu" } },
	{ cli_report, FUZZ_TEXT, { "--profile=live" } },
	{ cli_report, FUZZ_TEXT, { "--profile=exceptions", "--pid=10" } },
	{ cli_report, FUZZ_TEXT, { "--spans" } },
	{ cli_report, FUZZ_TEXT, { "--heap" } },
	{ cli_convert, FUZZ_TEXT, { "-ffolded" } },
	{ cli_convert, FUZZ_JSON, { "-fspeedscope" } },
	{ cli_convert, FUZZ_JSON, { "-fchrome" } },
	{ cli_convert, FUZZ_BYTES, { "-fpprof", "--profile=alloc" } },
	{ cli_convert, FUZZ_BYTES, { "-fhtml" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace", "--from=2us", "" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace4" } },
};

static void run(const struct command *command, struct fuzz_input trace)
{
	char path[32], *argv[COUNT(command->arguments) + 3] = { "command" };
	int fd = memfd_create("trace", 0), argc = 1, status;
	struct fuzz_output output;

	require(write(fd, trace.data, trace.size) == (ssize_t)trace.size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	for (size_t i = 0; i < COUNT(command->arguments) && command->arguments[i]; i++)
		argv[argc++] = *command->arguments[i] ? command->arguments[i] : path;
	argv[argc++] = path;
	optind = 0;
	fuzz_output_begin(&output);
	status = command->run(argc, argv);
	require(status == CLI_OK || status == CLI_FAILED);
	if (command->form == FUZZ_TRACE && !status) {
		struct fuzz_reading copy = fuzz_read(fuzz_output_results(&output), SIZE_MAX, NULL);

		require(copy.status.ending == NT_COMPLETE || copy.status.ending == NT_CUT);
	}
	fuzz_output_end(&output, status, command->form);
	close(fd);
}

/* How the bytes come makes no difference, and a cut or a range only takes events away. */
static void compare_readings(struct fuzz_input trace, unsigned choice)
{
	struct fuzz_reading whole = fuzz_read(trace, SIZE_MAX, NULL), other;

	if (choice % 3 == 0) {
		other = fuzz_read(trace, choice, NULL);
		require(other.digest == whole.digest && other.status.lost == whole.status.lost);
		require(other.status.ending == whole.status.ending);
	} else if (choice % 3 == 1) {
		other = fuzz_read(fuzz_take(&trace, trace.size * choice / 256), SIZE_MAX, NULL);
		require(other.status.ending != NT_DAMAGED || whole.status.ending == NT_DAMAGED);
		require(other.events <= whole.events);
	} else {
		other = fuzz_read(trace, SIZE_MAX, &(struct nt_range){ PART_FROM, PART_TO });
		require(other.events <= whole.events || whole.status.ending == NT_DAMAGED);
	}
}

void fuzz_one(struct fuzz_input input)
{
	struct fuzz_input trace = fuzz_take(&input, input.size - 1);
	unsigned choice = fuzz_uint(&input, 1), which = choice % (COUNT(commands) + 4);

	if (which < COUNT(commands) && commands[which].run)
		run(&commands[which], trace);
	else
		compare_readings(trace, choice);
}

void fuzz_make_seeds(void)
{
	for (size_t choice = 0; choice < COUNT(commands) + 4; choice++) {
		struct nt_buffer seed = { 0 };

		fuzz_write_trace(&seed, "1");
		nt_put_uint(&seed, choice, 1);
		fuzz_seed(&seed);
	}
}
