// SPDX-License-Identifier: MIT
/* The reader, and the commands on top of it. An input is one or two traces, and a last byte that
 * picks one.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/output.h"
#include "tests/fuzz/read_back.h"
#include "tests/fuzz/written.h"
#include "user/include/ringtrace_reader.h"
#include "user/protocol/afterwards.h"
#include "user/tools/cli/input/input.h"
#include "user/tools/cli/symbolize/rewrite.h"

#define PART_FROM 2500
#define PART_TO 5000

static int use_library(int argc, char **argv);
static int rename_all(int argc, char **argv);

static const struct command {
	int (*run)(int argc, char **argv);
	enum fuzz_form form;
	char *arguments[3]; /* "" stands for the second trace */
} commands[] = {
	{ cli_info, FUZZ_TEXT, { "" } },
	{ cli_info, FUZZ_JSON, { "--json", "" } },
	{ cli_dump, FUZZ_TEXT, { "--from=2us", "--to=1ms" } },
	{ cli_dump, FUZZ_JSON, { "--json" } },
	{ cli_report, FUZZ_TEXT, { "--diff", "" } },
	{ cli_report, FUZZ_TEXT, { "--tree", "--slower-than=1ms" } },
	{ cli_report, FUZZ_TEXT, { "--callers=a", "--profile=off-cpu" } },
	{ cli_report, FUZZ_TEXT, { "--profile=live" } },
	{ cli_report, FUZZ_TEXT, { "--profile=exceptions", "--pid=10" } },
	{ cli_report, FUZZ_TEXT, { "--by=line" } },
	{ cli_report, FUZZ_TEXT, { "--by=file", "--no-inline" } },
	{ cli_report, FUZZ_TEXT, { "--spans" } },
	{ cli_report, FUZZ_TEXT, { "--heap" } },
	{ cli_convert, FUZZ_TEXT, { "-ffolded" } },
	{ cli_convert, FUZZ_JSON, { "-fspeedscope" } },
	{ cli_convert, FUZZ_JSON, { "-fchrome", "" } },
	{ cli_convert, FUZZ_BYTES, { "-fpprof", "--profile=alloc" } },
	{ cli_convert, FUZZ_BYTES, { "-fhtml", "--diff", "" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace", "--from=2us", "" } },
	{ cli_convert, FUZZ_TRACE, { "-fnettrace4" } },
	{ use_library, FUZZ_BYTES, { NULL } },
	{ rename_all, FUZZ_TRACE, { "" } },
};

struct file {
	int fd;
	char path[32];
};

static void make_file(struct file *file, struct fuzz_input bytes)
{
	file->fd = memfd_create("trace", 0);
	require(write(file->fd, bytes.data, bytes.size) == (ssize_t)bytes.size);
	snprintf(file->path, sizeof(file->path), "/proc/self/fd/%d", file->fd);
}

/* From the next signature on, or else the same. */
static struct fuzz_input split_off_second(struct fuzz_input *first)
{
	struct fuzz_input second = *first;
	const uint8_t *start =
		first->size ? memmem(first->data + 1, first->size - 1, NT_MAGIC, strlen(NT_MAGIC))
			    : NULL;

	if (start)
		*first = fuzz_take(&second, start - second.data);
	return second;
}

static void run(const struct command *command, struct fuzz_input trace)
{
	char *argv[COUNT(command->arguments) + 3] = { "command" };
	struct fuzz_output output;
	struct file first, second;
	int argc = 1, status;

	make_file(&second, split_off_second(&trace));
	make_file(&first, trace);
	for (size_t i = 0; i < COUNT(command->arguments) && command->arguments[i]; i++)
		argv[argc++] = *command->arguments[i] ? command->arguments[i] : second.path;
	argv[argc++] = first.path;
	optind = 0;
	fuzz_output_begin(&output);
	status = command->run(argc, argv);
	require(status == CLI_OK || status == CLI_FAILED);
	if (command->form == FUZZ_TRACE && !status) {
		struct fuzz_reading copy = fuzz_read(fuzz_output_results(&output), SIZE_MAX, NULL);

		require(copy.status.ending == NT_COMPLETE || copy.status.ending == NT_CUT);
	}
	fuzz_output_end(&output, status, command->form);
	close(first.fd);
	close(second.fd);
}

static void take_value(void *context, const struct ringtrace_reader_value *value)
{
	require(!context && value->kind <= RINGTRACE_READER_END);
	if (value->kind == RINGTRACE_READER_TEXT)
		fuzz_touch(value->text, strlen(value->text));
}

static void take_location(void *context, const struct ringtrace_reader_location *location)
{
	(void)context;
	fuzz_touch(location->function, strlen(location->function));
	fuzz_touch(location->file, strlen(location->file));
}

static void take_event(struct ringtrace_reader *reader, const struct ringtrace_reader_event *event)
{
	const char *function, *module;

	fuzz_touch(event->payload, event->payload_size);
	ringtrace_reader_fields(reader, take_value, NULL);
	require(!ringtrace_reader_labels(reader, take_value, NULL));
	for (size_t i = 0; i < event->depth; i++) {
		require(!ringtrace_reader_frame(reader, i, &function, &module));
		fuzz_touch(function, strlen(function));
		fuzz_touch(module, strlen(module));
		require(!ringtrace_reader_locations(reader, i, take_location, NULL));
	}
}

/* libringtrace-reader, which says why whenever it stops short. */
static int use_library(int argc, char **argv)
{
	char error[200] = "";
	struct ringtrace_reader_options options = { sizeof(options), .error = error,
						    .error_size = sizeof(error) };
	const struct ringtrace_reader_event *event;
	struct ringtrace_reader *reader;
	int result = ringtrace_reader_open(&reader, argv[argc - 1], &options);

	require(!result == !*error);
	if (result)
		return CLI_OK;
	while ((result = ringtrace_reader_next(reader, &event)) > 0)
		take_event(reader, event);
	require(ringtrace_reader_get_status(reader)->complete
			? !result
			: *ringtrace_reader_get_status(reader)->cause);
	ringtrace_reader_close(reader);
	return CLI_OK;
}

/* Both passes of `symbolize`, with a name for all code and a line table, but no file of the host's.
 */
static int rename_all(int argc, char **argv)
{
	struct cli_modules modules = { 0 };
	struct rt_trace trace = { 0 };
	int status;

	argv[argc] = NULL;
	if (cli_input_open(&trace, &(struct cli_filter){ 0 }, argv + 1))
		return CLI_FAILED;
	status = cli_modules_survey(&modules, &trace);
	rt_map_each(module, &modules.all) {
		(*module)->table = 1;
		rt_symbols_set(&(*module)->functions,
			       (struct rt_symbol){ 0, UINT64_MAX, .data = "f\0(int)" });
	}
	if (!status && cli_rewrite(stdout, &trace, &modules, rt_afterwards.symbol_schema()))
		status = cli_fail("cannot write the trace");
	cli_modules_free(&modules);
	return cli_input_close(&trace) ?: status;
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

	if (which < COUNT(commands))
		run(&commands[which], trace);
	else
		compare_readings(trace, choice);
}

void fuzz_make_seeds(void)
{
	for (size_t choice = 0; choice < COUNT(commands) + 4; choice++) {
		struct rt_buffer seed = { 0 };

		fuzz_write_trace(&seed, "1");
		fuzz_write_trace(&seed, "3");
		rt_put_uint(&seed, choice, 1);
		fuzz_seed(&seed);
	}
}
