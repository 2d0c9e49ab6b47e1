// SPDX-License-Identifier: MIT
/* `ringtrace ps`: the processes that have a diagnostic socket which we can reach. */
#include <unistd.h>

#include "user/base/command_line.h"
#include "user/profiler/scope/members.h"
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"
#include "user/trace/model/json.h"

#define TIMEOUT_MS 2000
#define MAX_COMMAND 4096

static const char help[] =
	"Usage: ringtrace ps [--json]\n\n"
	"Lists the running programs that use the library, and .NET's, in containers too.\n"
	"Only root sees those of other users.\n\n"
	"      --json  a list of objects, with pid, runtime, version, command and socket\n";

static const char *const runtimes[] = {
	[CLI_SILENT] = "unknown", [CLI_RINGTRACE] = "ringtrace", [CLI_DOTNET] = ".NET"
};

/* Into @list, or as a row if that is NULL. */
static void show(const struct cli_peer *peer, yajl_gen list, bool first)
{
	char path[32], command[MAX_COMMAND];

	snprintf(path, sizeof(path), "/proc/%d/cmdline", peer->socket.pid);
	rt_command_read(path, command, sizeof(command));
	if (!list) {
		if (first)
			puts("    PID  RUNTIME    VERSION   COMMAND");
		rt_put_line(stdout, "%7d  %-9s  %-8s  %s", peer->socket.pid, runtimes[peer->kind],
			    peer->version, command);
		return;
	}
	rt_json_object(list, NULL);
	rt_json_signed(list, "pid", peer->socket.pid);
	rt_json_string(list, "runtime", runtimes[peer->kind]);
	rt_json_string(list, "version", peer->version);
	rt_json_string(list, "command", command);
	rt_json_string(list, "socket", peer->socket.path);
	yajl_gen_map_close(list);
}

static size_t show_all(yajl_gen list)
{
	cli_sockets sockets;
	struct rt_dict pids = { 0 };
	struct cli_peer peer;
	size_t count = 0;

	rt_members_list(&pids, &(struct rt_profiler_config){ .scope = RT_SCOPE_ALL }, -1);
	sockets = cli_sockets_of(pids);
	rt_each(socket, &sockets)
		if (!cli_client_identify(&peer, socket, TIMEOUT_MS))
			show(&peer, list, !count++);
	rt_vector_free(&sockets);
	return count;
}

int cli_ps(int argc, char **argv)
{
	yajl_gen list = NULL;
	bool json = false;

	while (cli_next_option(argc, argv, help))
		json = true;
	if (optind < argc)
		return cli_wrong_call("ps", "unexpected '%s'", argv[optind]);
	if (json) {
		list = cli_allocated(rt_json_open(stdout));
		rt_json_list(list, NULL);
	}
	if (!show_all(list) && !json)
		cli_note("no program with a diagnostic socket is running%s",
			 geteuid() ? " as this user" : "");
	if (json) {
		yajl_gen_array_close(list);
		putchar('\n');
		yajl_gen_free(list);
	}
	return CLI_OK;
}
