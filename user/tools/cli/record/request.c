// SPDX-License-Identifier: MIT
/* The arguments of `ringtrace record`: defaults, then the variables, then the flags. */
#include <errno.h>
#include <stdlib.h>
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
#define DOTNET_FLAGS "output,providers,buffer-mb,duration,arguments"

/* The library's options, then those of uploads; past them, a zeroed one. */
static const struct rt_option *option_at(size_t index)
{
	for (const struct rt_option *option = rt_options; option->flag; option++)
		if (!index--)
			return option;
	return &cli_upload_options[index];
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
		"Exits with COMMAND's status.\n\n"
		"  -p, --pid PID           record a running process, until it exits or Ctrl-C\n"
		"      --cgroup PATH       record a cgroup v2, until Ctrl-C or COMMAND's end\n"
		"  -a, --all               likewise, every process in this PID namespace\n"
		"      --native            ask a .NET runtime for no names and no events\n"
		"      --runtime-trace     with -p, save a .NET runtime's own trace instead\n",
		DEFAULT_OUTPUT, DEFAULT_HZ);
	for (size_t i = 0; (option = option_at(i))->flag; i++) {
		int width = fprintf(out, option->letter ? "  -%c, " : "      ", option->letter);

		width += fprintf(out, "--%s %s", option->flag, option->argument ?: "");
		fprintf(out, "%*s%s\n", width < 26 ? 26 - width : 1, "", option->help);
	}
	fputs("\nVariables set defaults: RINGTRACE_SAMPLE_HZ for --sample-hz, and so on.\n" CLI_UNLISTED,
	      out);
	/* As its variable does, a switch takes a value: --off-cpu=no, --alloc=1MB. */
	for (option = rt_options; option->flag; option++)
		if (!option->argument)
			fprintf(out, "      --%s[=VALUE]\n", option->flag);
	fclose(out);
	return text;
}

static int take_scope(struct cli_scope *scope, enum rt_scope kind)
{
	if (kind == RT_SCOPE_PROCESS && scope->pid)
		return rt_fail(-EINVAL, "-p takes one process id; its children come with it");
	if (scope->kind != RT_SCOPE_COMMAND)
		return rt_fail(-EINVAL, "give only one of -p PID, --cgroup PATH and -a");
	scope->kind = kind;
	return 0;
}

static int take_flag(struct cli_request *request, const char *name)
{
	struct cli_scope *scope = &request->scope;
	const struct rt_option *option = rt_options;

	if (cli_is(name, "--pid"))
		return take_scope(scope, RT_SCOPE_PROCESS) ?: cli_parse_pid(&scope->pid, optarg);
	if (cli_is(name, "--cgroup"))
		return take_scope(scope, RT_SCOPE_CGROUP) ?: cli_cgroup_find(optarg, scope->cgroup);
	if (cli_is(name, "--all"))
		return take_scope(scope, RT_SCOPE_ALL);
	if (cli_is(name, "--native")) {
		request->native = true;
		return 0;
	}
	if (cli_is(name, "--runtime-trace")) {
		request->runtime_trace = true;
		return 0;
	}
	for (size_t i = 1; !cli_is(name + 2, option->flag); i++)
		option = option_at(i);
	if (!rt_strview_in(rt_strview(option->flag), DOTNET_FLAGS))
		request->native_flag = option->flag;
	if (rt_option_set(&request->options, option, name, optarg ?: "1"))
		return -EINVAL;
	return cli_is(name, "--output") ? cli_outputs_add(&request->outputs, optarg) : 0;
}

static const char *find_fault(const struct cli_request *request)
{
	if (request->scope.kind == RT_SCOPE_COMMAND && !request->command)
		return "nothing to record: give a command after --, -p PID, --cgroup PATH or -a";
	if (request->scope.pid && request->command)
		return "give a command or -p PID, not both; -d sets how long to record";
	if (request->runtime_trace &&
	    (!request->scope.pid || request->native || request->native_flag))
		return "--runtime-trace needs -p PID, and takes only -d, --providers, --buffer-mb and one -o FILE";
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
	const char *help = help_text(), *fault;

	*request = (struct cli_request){
		.options = { sizeof(*options), .output = DEFAULT_OUTPUT, .sample_hz = DEFAULT_HZ },
		.scope.kind = RT_SCOPE_COMMAND,
	};
	if (rt_options_from_environment(options, rt_options) ||
	    rt_options_from_environment(options, cli_upload_options))
		return CLI_WRONG_CALL;
	for (const char *name; (name = cli_next_option(argc, argv, help));)
		if (take_flag(request, name))
			return CLI_WRONG_CALL;
	request->command = optind < argc ? argv + optind : NULL;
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
