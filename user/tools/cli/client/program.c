// SPDX-License-Identifier: MIT
/* The program that -p names, and what the user is told if it cannot be reached. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>

#include "user/base/log.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"

const char *cli_client_why(int err)
{
	switch (err) {
	case -ENOENT:
		return "it has no diagnostic socket; it needs ringtrace_init(), a TMPDIR that it can write, and no RINGTRACE_DIAGNOSTICS=0";
	case -EACCES:
		return "its socket turned us away; run as its user, or as root";
	case -ECONNRESET:
	case -EPIPE:
		return "it hung up; it may have ended, or belong to another user";
	case -ETIMEDOUT:
	case -EAGAIN:
		return "it does not answer; if it is stopped, let it continue";
	case -EBUSY:
		return "it has as many sessions as it can; stop another tool that traces it";
	case -EREMOTEIO:
		return "it refused; it may be short of memory, or have as many sessions as it can";
	default:
		return rt_strerror(err);
	}
}

int cli_cannot_ask(pid_t pid, int err)
{
	return cli_fail("cannot ask process %d: %s", pid, cli_client_why(err));
}

int cli_parse_pid(pid_t *pid, const char *text)
{
	char *end;
	long value = strtol(text, &end, 10);

	if (value <= 0 || value > INT_MAX || end[strspn(end, " \t\r\n")])
		return rt_fail(-EINVAL, "-p takes one process id, not '%s'", text);
	*pid = value;
	return 0;
}

int cli_client_reach(int argc, char **argv, const char *help, bool *json, int operands,
		     struct cli_peer *peer)
{
	pid_t pid = 0;
	int err;

	for (const char *option; (option = cli_next_option(argc, argv, help));)
		if (cli_is(option, "--json"))
			*json = true;
		else if (cli_parse_pid(&pid, optarg))
			return CLI_WRONG_CALL;
	if (!pid)
		return cli_wrong_call(argv[0],
				      "give a process with -p PID; `ringtrace ps` lists them");
	if (argc - optind > operands)
		return cli_wrong_call(argv[0], "unexpected '%s'", argv[optind + operands]);
	if (kill(pid, 0) && errno == ESRCH)
		return cli_fail("there is no process %d", pid);
	err = cli_client_find(peer, pid, CLI_RINGTRACE);
	if (err)
		return cli_cannot_ask(pid, err);
	if (peer->kind == CLI_DOTNET)
		return cli_fail(
			"process %d is .NET, which has no such command; `ringtrace record -p %d` traces it",
			pid, pid);
	return CLI_OK;
}
