// SPDX-License-Identifier: MIT
#include "user/session/outputs/private_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#define NO_ID ((uint32_t)-1)

struct rt_sudo_user rt_sudo_user = { NO_ID, NO_ID, false };

static uint32_t id_in(const char *variable)
{
	const char *text = secure_getenv(variable) ?: "";
	size_t digits = strspn(text, "0123456789");

	return digits && !text[digits] ? MIN(strtoull(text, NULL, 10), NO_ID) : NO_ID;
}

static bool has_word(const char *command, const char *word)
{
	for (const char *at = command; word && *word && (at = strstr(at, word)); at++)
		if ((at == command || at[-1] == ' ') && strchr(" ", at[strlen(word)]))
			return true;
	return false;
}

/* At load, since our threads must not read the environment while the program changes it. */
static __attribute__((constructor(101))) void find_sudo_user(void)
{
	const char *command = secure_getenv("SUDO_COMMAND");
	int saved = errno;

	rt_sudo_user.uid = id_in("SUDO_UID");
	rt_sudo_user.gid = id_in("SUDO_GID");
	/* sudo gives the whole path of a program that it found in PATH; env or sh only its name. */
	rt_sudo_user.ran_us = !command || has_word(command, (const char *)getauxval(AT_EXECFN)) ||
			      has_word(command, program_invocation_name);
	errno = saved;
}

static int create_in(int folder, const char *path)
{
	int fd = openat(folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, RT_PRIVATE_MODE);

	return fd < 0 ? -errno : fd;
}

/* By descriptors, so that the folder which is judged is the one that has the file. */
static int create_for_sudo_user(const char *path)
{
	int folder = open(dirname(strdupa(path)), O_PATH | O_DIRECTORY | O_CLOEXEC), fd;
	const char *slash = strrchr(path, '/');
	struct stat found;

	if (folder < 0)
		return -errno;
	fd = create_in(folder, slash ? slash + 1 : path);
	/* Where it cannot be given, as on FAT or in a user namespace, it is still a good trace. */
	if (fd >= 0 &&
	    (rt_sudo_user.ran_us || (!fstat(folder, &found) && found.st_uid == rt_sudo_user.uid)))
		(void)!fchown(fd, rt_sudo_user.uid, rt_sudo_user.gid);
	close(folder);
	return fd;
}

int rt_create_private(const char *path, bool for_user)
{
	return for_user && rt_sudo_user.uid != NO_ID && !geteuid() && *path &&
			       path[strlen(path) - 1] != '/'
		       ? create_for_sudo_user(path)
		       : create_in(AT_FDCWD, path);
}
