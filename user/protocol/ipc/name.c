// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/name.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/proc_stat.h"

#define PREFIX "dotnet-diagnostic-"

const char *rt_ipc_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

int rt_ipc_address(struct sockaddr_un *address, const char *folder, struct rt_ipc_name name)
{
	const char *slash = *folder && folder[strlen(folder) - 1] == '/' ? "" : "/";

	return rt_unix_address(address, false, "%s%s" PREFIX "%d-%lu-socket", folder, slash,
			       name.pid, name.key)
		       ? 0
		       : -ENAMETOOLONG;
}

bool rt_ipc_parse_name(const char *path, struct rt_ipc_name *name)
{
	const char *file = basename(path);
	unsigned long pid;
	char *end;

	if (strncmp(file, PREFIX, strlen(PREFIX)) != 0 || !isdigit((uint8_t)file[strlen(PREFIX)]))
		return false;
	pid = strtoul(file + strlen(PREFIX), &end, 10);
	if (!pid || pid > INT_MAX || *end != '-' || !isdigit((uint8_t)end[1]))
		return false;
	*name = (struct rt_ipc_name){ (pid_t)pid, strtoull(end + 1, &end, 10) };
	return strcmp(end, "-socket") == 0;
}

pid_t rt_ipc_inner_pid(pid_t pid)
{
	struct rt_status_line line = rt_status_read(pid, "NSpid", 10);

	return line.count > 1 ? (pid_t)line.last : 0;
}
