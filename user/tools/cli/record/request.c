// SPDX-License-Identifier: MIT
/* The arguments of `ringtrace record`: defaults, then the variables, then the flags. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/address.h"
#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/protocol/options/hooks.h"
#include "user/protocol/options/options.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/record/record.h"
#include "user/tools/cli/record/uploads.h"

#define DEFAULT_OUTPUT "trace.nettrace"
#define DEFAULT_HZ 999
#define CGROUP_KEY 0x100
#define NATIVE_KEY 0x101
#define FIRST_LONG_KEY 0x102
#define DOTNET_FLAGS "output,providers,buffer-mb,duration,arguments"

/* The library's options, then those of uploads; past them, a zeroed one. */
static const struct rt_option *option_at(size_t index)
{
	for (const struct rt_option *option = rt_options; option->flag; option++)
		if (!index--)
			return option;
	return &cli_upload_options[index];
}

static void describe(FILE *out, char letter, const char *flag, const char *argument,
		     const char *help)
{
	int width = letter ? fprintf(out, "  -%c, ", letter) : fprintf(out, "      ");

	width += fprintf(out, "--%s %s", flag, argument ?: "");
	fprintf(out, "%*s%s\n", width < 26 ? 26 - width : 1, "", help);
}

static const char *help_text(void)
{
	static char text[8192];
	FILE *out = cli_allocated(fmemopen(text, sizeof(text), "w"));
	const struct rt_option *option;

	fprintf(out,
		"Usage: ringtrace record [OPTION...] [--] COMMAND [ARGUMENT...]\n"
		"       ringtrace record [OPTION...] -p PID\n"
		"       ringtrace record [OPTION...] --cgroup PATH | -a [-- COMMAND [ARGUMENT...]]\n\n"
		"Samples a program and its children, and takes the events of those that use the\n"
		"library. Writes %s at %d Hz by default; -F 0 takes events only.\n"
		"-o can be given more than once.\n"
		"Exits with COMMAND's status. Of a .NET process, -p saves the runtime's own trace.\n\n",
		DEFAULT_OUTPUT, DEFAULT_HZ);
	describe(out, 'p', "pid", "PID", "record a running process, until it exits or Ctrl-C");
	describe(out, 0, "cgroup", "PATH", "record a cgroup v2, until Ctrl-C or COMMAND's end");
	describe(out, 'a', "all", NULL, "likewise, every process in this PID namespace");
	describe(out, 0, "native", NULL, "sample a .NET process as any other program");
	for (size_t i = 0; (option = option_at(i))->flag; i++)
		describe(out, option->letter, option->flag, option->argument, option->help);
	fputs("\nVariables set defaults: RINGTRACE_SAMPLE_HZ for --sample-hz, and so on.\n", out);
	fclose(out);
	return text;
}

static int key_of(size_t index)
{
	return option_at(index)->letter ?: FIRST_LONG_KEY + (int)index;
}

static int take_scope(struct cli_request *request, int key)
{
	if (key == 'p' && request->scope.pid)
		return rt_fail(-EINVAL, "-p takes one process id; its children come with it");
	if (request->scope.kind != RT_SCOPE_COMMAND)
		return rt_fail(-EINVAL, "give only one of -p PID, --cgroup PATH and -a");
	request->scope.kind = key == 'p'   ? RT_SCOPE_PROCESS
			      : key == 'a' ? RT_SCOPE_ALL
					   : RT_SCOPE_CGROUP;
	if (key == 'p')
		return cli_parse_pid(&request->scope.pid, optarg);
	return key == 'a' ? 0 : cli_cgroup_find(optarg, request->scope.cgroup);
}

static int take_flag(struct cli_request *request, int key)
{
	const struct rt_option *option;
	size_t index = 0;
	char name[64];

	if (key == 'p' || key == 'a' || key == CGROUP_KEY)
		return take_scope(request, key);
	if (key == NATIVE_KEY) {
		request->native = true;
		return 0;
	}
	while (key_of(index) != key)
		index++;
	option = option_at(index);
	if (!rt_strview_in(rt_strview(option->flag), DOTNET_FLAGS))
		request->native_flag = option->flag;
	snprintf(name, sizeof(name), "--%s", option->flag);
	if (rt_option_set(&request->options, option, name, optarg ?: "1"))
		return -EINVAL;
	return key == 'o' ? cli_outputs_add(&request->outputs, optarg) : 0;
}

static size_t count_options(void)
{
	size_t count = 0;

	while (option_at(count)->flag)
		count++;
	return count;
}

static int parse_flags(struct cli_request *request, int argc, char **argv)
{
	size_t count = count_options();
	struct option flags[count + 5];
	char letters[2 * count + 8];
	/* '+' stops at the command, whose flags are its own. */
	char *end = stpcpy(letters, "+ap:");
	const char *help = help_text();
	int key, err = 0;

	for (size_t i = 0; i < count; i++) {
		const struct rt_option *option = option_at(i);
		int value = option->argument ? required_argument : optional_argument;

		flags[i] = (struct option){ option->flag, value, NULL, key_of(i) };
		if (option->letter)
			end += sprintf(end, "%c:", option->letter);
	}
	flags[count] = (struct option){ "pid", required_argument, NULL, 'p' };
	flags[count + 1] = (struct option){ "cgroup", required_argument, NULL, CGROUP_KEY };
	flags[count + 2] = (struct option){ "all", no_argument, NULL, 'a' };
	flags[count + 3] = (struct option){ "native", no_argument, NULL, NATIVE_KEY };
	flags[count + 4] = (struct option){ 0 };

	while (!err && (key = cli_option(argc, argv, letters, flags, help)) != -1)
		err = take_flag(request, key);
	request->command = optind < argc ? argv + optind : NULL;
	return err;
}

static const char *find_fault(const struct cli_request *request)
{
	if (request->scope.kind == RT_SCOPE_COMMAND && !request->command)
		return "nothing to record: give a command after --, -p PID, --cgroup PATH or -a";
	if (request->scope.pid && request->command)
		return "give a command or -p PID, not both; -d sets how long to record";
	if (cli_outputs_have(&request->outputs, "-") && isatty(STDOUT_FILENO))
		return "a trace is not for a terminal: redirect standard output, or use -o FILE";
	if (rt_options_flight(&request->options) && request->outputs.count > 1)
		return "--flight saves its snapshots in one place: give one -o";
	return rt_options_conflict(&request->options,
				   cli_outputs_have(&request->outputs, "-") ? "-" : "");
}

static void add_hooks(struct cli_request *request)
{
	static char *volatile providers; /* for as long as we run, where a leak check finds it */
	struct rt_hooks hooks;

	request->options.providers = providers =
		cli_allocated(rt_hooks_providers(&request->options));
	hooks = rt_hooks_wanted(providers, RT_INTERPOSED);
	if (hooks.alloc_bytes || hooks.exceptions)
		snprintf(request->hooks, sizeof(request->hooks), "%lu%s", hooks.alloc_bytes,
			 hooks.exceptions ? "x" : "");
}

static void warn_of_ignored_variables(void)
{
	const struct rt_option *option;

	for (size_t i = 0; (option = option_at(i))->flag; i++)
		if (option->variable && getenv(option->variable) &&
		    !secure_getenv(option->variable))
			cli_warn(
				"%s is ignored, as this ringtrace has file capabilities or is set-id; use --%s",
				option->variable, option->flag);
}

int cli_request_parse(struct cli_request *request, int argc, char **argv)
{
	struct ringtrace_options *options = &request->options;
	const char *fault;

	*request = (struct cli_request){
		.options = { sizeof(*options), .output = DEFAULT_OUTPUT, .sample_hz = DEFAULT_HZ },
		.scope.kind = RT_SCOPE_COMMAND,
	};
	if (rt_options_from_environment(options, rt_options) ||
	    rt_options_from_environment(options, cli_upload_options) ||
	    parse_flags(request, argc, argv))
		return CLI_WRONG_CALL;
	warn_of_ignored_variables();
	if (!request->outputs.count)
		cli_outputs_add(&request->outputs, options->output);
	options->output = request->outputs.all->name;
	if (request->outputs.count > 1 || rt_is_stream(options->output) ||
	    rt_is_upload(options->output))
		request->native_flag = "output but one file";
	if (options->ring_dir)
		cli_note(
			"--ring-dir is not used: the recorder has the rings, and outlives the program");
	if (options->providers || options->alloc_bytes || options->exceptions)
		add_hooks(request);
	fault = find_fault(request);
	return fault ? cli_wrong_call("record", "%s", fault) : CLI_OK;
}
