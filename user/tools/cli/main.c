// SPDX-License-Identifier: MIT
/* The `ringtrace` command: finds the subcommand, and fails if its output could not be written. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/protocol/records/schema.h"
#include "user/tools/cli/cli.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", cli_record, "trace a command or a running process" },
	{ "ps", cli_ps, "list the programs that can be traced live" },
	{ "list", cli_list, "list a running program's providers and events" },
	{ "capture", cli_capture, "have a running program write its state" },
	{ "snapshot", cli_snapshot, "save what a flight recorder holds" },
	{ "top", cli_top, "watch a process's hottest functions and event rates" },
	{ "info", cli_info, "sum up a trace" },
	{ "dump", cli_dump, "print its events in time order" },
	{ "report", cli_report, "list its hottest functions, their callers, or what changed" },
	{ "convert", cli_convert, "make a flame graph of it, or another format" },
	{ "symbolize", cli_symbolize, "add the names and lines that it lacks, from debug files" },
	{ "recover", cli_recover, "finish a trace that a crash cut" },
	{ "collect", cli_collect, "store traces from other machines, and show them" },
	{ "doctor", cli_doctor, "say which fast paths work here" },
	{ 0 },
};

static void print_help(FILE *out)
{
	fputs("Usage: ringtrace COMMAND [ARGUMENT...]\n"
	      "\n"
	      "Traces and profiles native Linux programs, into NetTrace files.\n"
	      "\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-9s %s\n", command->name, command->summary);
	fputs("\n"
	      "  -h, --help     this text; after a command, that command's\n"
	      "  -V, --version  the version\n"
	      "\n"
	      "To start:\n"
	      "  ringtrace record -- ./program\n"
	      "  ringtrace report trace.nettrace\n"
	      "  ringtrace convert trace.nettrace -o trace.html\n",
	      out);
}

static int unknown_command(const char *typed)
{
	for (const struct command *command = commands; command->name; command++)
		if (cli_resembles(typed + strspn(typed, "-"), command->name))
			return cli_wrong_call("", "unknown command '%s' (did you mean '%s'?)",
					      typed, command->name);
	if (!access(typed, R_OK) && access(typed, X_OK))
		return cli_wrong_call("", "a command comes first, as in 'ringtrace info %s'",
				      typed);
	return cli_wrong_call("", "unknown %s '%s'", *typed == '-' ? "option" : "command", typed);
}

static bool samples(const struct command *command)
{
	return command->run == cli_record || command->run == cli_top || command->run == cli_doctor;
}

static int run_command(int argc, char **argv)
{
	for (const struct command *command = commands; command->name; command++) {
		if (!strcasecmp(argv[0], command->name)) {
			argv[0] = (char *)command->name;
			return cli_limit_capabilities(samples(command)) ?: command->run(argc, argv);
		}
	}
	return unknown_command(argv[0]);
}

static int is_any(const char *word, const char *name, const char *letter)
{
	return !strcmp(word, name) || !strcmp(word, name + 2) || !strcmp(word, letter);
}

static int run(int argc, char **argv)
{
	if (argc < 2) {
		print_help(stderr);
		return CLI_WRONG_CALL;
	}
	if (is_any(argv[1], "--version", "-V"))
		puts("ringtrace " RINGTRACE_VERSION);
	else if (!is_any(argv[1], "--help", "-h"))
		return run_command(argc - 1, argv + 1);
	else if (argc > 2)
		return run_command(2, (char *[]){ argv[2], "--help", NULL });
	else
		print_help(stdout);
	return CLI_OK;
}

int main(int argc, char **argv)
{
	int status;

	rt_log_handler = cli_log;
	rt_type_demangler = cli_demangle_type;
	status = run(argc, argv);
	if (fflush(stdout) || ferror(stdout))
		return cli_fail("cannot write to standard output: %s", strerror(errno));
	return status;
}
