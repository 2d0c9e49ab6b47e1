// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/name.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "user/base/system.h"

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
	char path[32] = "/proc/self/status", *line = NULL;
	pid_t inner = 0;
	size_t size;
	FILE *file;

	if (pid)
		snprintf(path, sizeof(path), "/proc/%d/status", pid);
	file = rt_open_stream(AT_FDCWD, path);
	if (!file)
		return 0;
	while (getline(&line, &size, file) > 0)
		if (!strncmp(line, "NSpid:", 6) && strchr(line, '\t') != strrchr(line, '\t'))
			inner = (pid_t)strtol(strrchr(line, '\t'), NULL, 10);
	free(line);
	fclose(file);
	return inner;
}
