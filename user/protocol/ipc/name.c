// SPDX-License-Identifier: MIT
#include "user/protocol/ipc/name.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/system.h"

#define PREFIX "dotnet-diagnostic-"

const char *rt_ipc_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder ? folder : "/tmp";
}

int rt_ipc_address(struct sockaddr_un *address, const char *folder, struct rt_ipc_name name)
{
	size_t length = strlen(folder);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(address->sun_path, sizeof(address->sun_path),
			  "%s%s" PREFIX "%d-%lu-socket", folder,
			  length && folder[length - 1] == '/' ? "" : "/", name.pid, name.key);
	return length < sizeof(address->sun_path) ? 0 : -ENAMETOOLONG;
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

/* A live socket refuses a connection of the wrong type in another way, and its server sleeps on. */
static bool is_dead(const struct sockaddr_un *address)
{
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool dead = fd >= 0 && connect(fd, address, sizeof(*address)) && errno == ECONNREFUSED;

	if (fd >= 0)
		close(fd);
	return dead;
}

bool rt_ipc_remove_if_stale(const struct sockaddr_un *address, mode_t marks)
{
	struct stat file;

	return !lstat(address->sun_path, &file) && S_ISSOCK(file.st_mode) &&
	       (file.st_mode & marks) == marks && file.st_uid == geteuid() && is_dead(address) &&
	       !unlink(address->sun_path);
}
