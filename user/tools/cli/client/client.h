/* SPDX-License-Identifier: MIT */
/* A client of diagnostic sockets, ours and .NET's. Errors are returned as -errno, not logged. */
#pragma once

#include "user/base/dict.h"
#include "user/base/vector.h"
#include "user/protocol/ipc/message.h"

/* sockets.c */

/* A listening socket whose name fits the process. It may be another's, in another namespace. */
struct cli_socket {
	uint64_t inode;
	pid_t pid;
	char path[108]; /* as the process sees it */
};

typedef rt_vector(struct cli_socket) cli_sockets;

/* Of the processes that are the keys of @pids, which this frees. */
cli_sockets cli_sockets_of(struct rt_dict pids);
/* Opens with O_PATH what process @pid calls @path. */
int cli_open_as(pid_t pid, const char *path);
/* -ESRCH if the socket is not that process's. The descriptor does not block. */
int cli_socket_connect(const struct cli_socket *socket);

/* client.c */

#define CLI_TIMEOUT_MS 5000

struct cli_reply {
	struct rt_cursor payload;
	uint32_t refusal; /* the protocol's code, with -EREMOTEIO */
	uint8_t bytes[RT_IPC_MAX_SIZE];
};

/*
 * On @fd, which may be an error to pass on. @payload may be NULL. Returns @fd for the reply, or
 * closes it after an error.
 */
int cli_client_send(int fd, enum rt_ipc_command command, const struct rt_buffer *payload,
		    const int *fds, size_t count);
/* Reads no further than the reply. */
int cli_client_receive(int fd, struct cli_reply *reply, int timeout_ms);
/* Both. Likewise returns @fd, for what follows the reply. */
int cli_client_ask(int fd, enum rt_ipc_command command, const struct rt_buffer *payload,
		   struct cli_reply *reply, int timeout_ms);
/* Likewise, on a connection of its own. */
int cli_client_call(const struct cli_socket *socket, enum rt_ipc_command command,
		    const struct rt_buffer *payload, struct cli_reply *reply, int timeout_ms);

enum cli_kind {
	CLI_SILENT,
	CLI_RINGTRACE,
	CLI_DOTNET
};

struct cli_peer {
	struct cli_socket socket;
	enum cli_kind kind;
	char version[64];
	bool full; /* it would refuse a session */
};

/* A process that does not answer in time, as when it is stopped, is CLI_SILENT. */
int cli_client_identify(struct cli_peer *peer, const struct cli_socket *socket, int timeout_ms);
/* Of several, takes the @wanted kind. -ENOENT if @pid has no socket, -ETIMEDOUT if it is silent. */
int cli_client_find(struct cli_peer *peer, pid_t pid, enum cli_kind wanted);

/* program.c, which does tell the user */

/* The cause and the remedy of an error from the above. */
const char *cli_client_why(int err);
/* Returns CLI_FAILED. */
int cli_cannot_ask(pid_t pid, int err);
/* Parses the value of -p. */
int cli_parse_pid(pid_t *pid, const char *text);
/*
 * Takes a command's -p, and --json unless @json is NULL, and finds that program of ours. Leaves
 * @operands at most from optind on. Returns an exit status.
 */
int cli_client_reach(int argc, char **argv, const char *help, bool *json, int operands,
		     struct cli_peer *peer);
