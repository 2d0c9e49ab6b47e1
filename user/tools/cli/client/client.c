// SPDX-License-Identifier: MIT
#include "user/tools/cli/client/client.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/protocol/ipc/descriptors.h"

/* ProcessInfo2's pid and cookie, which its strings follow, the version last. */
#define INFO_HEAD 24
#define INFO_STRINGS 5

int cli_client_send(int fd, enum rt_ipc_command command, const struct rt_buffer *payload,
		    const int *fds, size_t count)
{
	struct rt_buffer request = { 0 };
	int err;

	if (fd < 0)
		return fd;
	rt_ipc_begin(&request, command);
	if (payload)
		rt_put(&request, payload->data, payload->size);
	err = rt_ipc_end(&request) ?: rt_ipc_send(fd, request.data, request.size, fds, count);
	rt_buffer_free(&request);
	/* If it has hung up, its answer may say why. */
	if (!err || err == -EPIPE)
		return fd;
	close(fd);
	return err;
}

int cli_client_receive(int fd, struct cli_reply *reply, int timeout_ms)
{
	uint64_t deadline = rt_now() / RT_MS + timeout_ms;
	struct rt_ipc_message message;
	ssize_t got;
	int needed;

	for (size_t size = 0; (needed = rt_ipc_parse(reply->bytes, size, &message)) > 0;
	     size += got) {
		int left = (int)(deadline - rt_now() / RT_MS);

		if (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, left > 0 ? left : 0) <= 0)
			return -ETIMEDOUT;
		got = read(fd, reply->bytes + size, needed);
		if (got <= 0)
			return -ECONNRESET;
	}
	if (needed)
		return needed;
	reply->payload = message.payload;
	if (message.command == RT_IPC_OK)
		return 0;
	reply->refusal = rt_take_uint(&reply->payload, 4);
	if (reply->refusal == RT_IPC_TOO_MANY_SESSIONS)
		return -EBUSY;
	return reply->refusal == RT_IPC_ACCESS_DENIED ? -EACCES : -EREMOTEIO;
}

int cli_client_ask(int fd, enum rt_ipc_command command, const struct rt_buffer *payload,
		   struct cli_reply *reply, int timeout_ms)
{
	int err;

	fd = cli_client_send(fd, command, payload, NULL, 0);
	if (fd < 0)
		return fd;
	err = cli_client_receive(fd, reply, timeout_ms);
	if (err)
		close(fd);
	return err ?: fd;
}

int cli_client_call(const struct cli_socket *socket, enum rt_ipc_command command,
		    const struct rt_buffer *payload, struct cli_reply *reply, int timeout_ms)
{
	int fd = cli_client_ask(cli_socket_connect(socket), command, payload, reply, timeout_ms);

	return fd < 0 ? fd : close(fd);
}

/* It is the last of @count strings. */
static void take_version(struct cli_peer *peer, struct rt_cursor *in, int count)
{
	struct rt_buffer text = { 0 };

	while (--count)
		rt_ipc_take_string(in);
	rt_put_utf8_from_utf16(&text, rt_ipc_take_string(in));
	if (text.size)
		snprintf(peer->version, sizeof(peer->version), "%.*s", (int)text.size, text.data);
	/* .NET adds its commit. */
	*strchrnul(peer->version, '+') = '\0';
	rt_buffer_free(&text);
}

int cli_client_identify(struct cli_peer *peer, const struct cli_socket *socket, int timeout_ms)
{
	struct cli_reply reply = { 0 };
	int err = cli_client_call(socket, RT_IPC_IDENTIFY, NULL, &reply, timeout_ms);

	*peer = (struct cli_peer){ .socket = *socket, .kind = CLI_SILENT };
	if (!err) {
		peer->kind = CLI_RINGTRACE;
		take_version(peer, &reply.payload, 1);
		peer->full = rt_take_uint(&reply.payload, 1);
	} else if (err == -EREMOTEIO && reply.refusal == RT_IPC_UNKNOWN_COMMAND) {
		peer->kind = CLI_DOTNET;
		if (!cli_client_call(socket, RT_IPC_PROCESS_INFO2, NULL, &reply, timeout_ms)) {
			rt_take(&reply.payload, INFO_HEAD);
			take_version(peer, &reply.payload, INFO_STRINGS);
		}
	}
	return peer->kind != CLI_SILENT || err == -ETIMEDOUT ? 0 : err;
}

int cli_client_find(struct cli_peer *peer, pid_t pid, enum cli_kind wanted)
{
	cli_sockets sockets;
	struct rt_dict pids = { 0 };
	int result = -ENOENT;

	rt_dict_intern(&pids, &pid, sizeof(pid));
	sockets = cli_sockets_of(pids);
	rt_each(socket, &sockets) {
		struct cli_peer found;
		int err = cli_client_identify(&found, socket, CLI_TIMEOUT_MS);

		if (!err && (result || found.kind == wanted))
			*peer = found;
		if (result && err != -ESRCH && err != -ENOENT)
			result = err;
	}
	rt_vector_free(&sockets);
	return !result && peer->kind == CLI_SILENT ? -ETIMEDOUT : result;
}
