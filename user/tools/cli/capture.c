// SPDX-License-Identifier: MIT
/* `ringtrace capture`: has a running program write its state. */
#include "user/tools/cli/cli.h"
#include "user/tools/cli/client/client.h"

static const char help[] =
	"Usage: ringtrace capture -p PID [PROVIDER]\n\n"
	"Has a running program write its current state into the sessions that are recording it.\n"
	"PROVIDER may hold *; the default is all.\n\n"
	"  -p, --pid PID  one that `ringtrace ps` shows\n";

int cli_capture(int argc, char **argv)
{
	struct rt_buffer payload = { 0 };
	struct cli_reply reply;
	struct cli_peer peer = { 0 };
	int err = cli_client_reach(argc, argv, help, NULL, 1, &peer);
	const char *name = optind < argc ? argv[optind] : "";

	if (err)
		return err;
	rt_ipc_put_string(&payload, name, strlen(name));
	err = cli_client_call(&peer.socket, RT_IPC_CAPTURE, &payload, &reply, CLI_TIMEOUT_MS);
	rt_buffer_free(&payload);
	if (err)
		return cli_cannot_ask(peer.socket.pid, err);
	if (!rt_take_uint(&reply.payload, 4))
		return cli_fail(
			"no session of process %d listens to such a provider with a callback; start one first",
			peer.socket.pid);
	return CLI_OK;
}
