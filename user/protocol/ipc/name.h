/* SPDX-License-Identifier: MIT */
/* Where a process listens: FOLDER/dotnet-diagnostic-PID-KEY-socket. */
#pragma once

#include <stdint.h>

#include "user/base/unix_socket.h"

struct rt_ipc_name {
	pid_t pid;    /* in the process's own namespace */
	uint64_t key; /* its start time, which tells it from an earlier one with that pid */
};

/* TMPDIR, or /tmp. */
const char *rt_ipc_folder(void);
/* -ENAMETOOLONG if it does not fit. */
int rt_ipc_address(struct sockaddr_un *address, const char *folder, struct rt_ipc_name name);
/* Whether the last part of @path is such a name. */
bool rt_ipc_parse_name(const char *path, struct rt_ipc_name *name);

/* The number of task @pid, or of this one for 0, in its own namespace; 0 if that is /proc's. */
pid_t rt_ipc_inner_pid(pid_t pid);
