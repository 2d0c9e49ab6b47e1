// SPDX-License-Identifier: MIT
#include "user/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char target[PATH_MAX], draft[PATH_MAX + 32];

static void drop_draft(int number)
{
	unlink(draft);
	signal(number, SIG_DFL);
	raise(number);
}

static void drop_draft_at_signals(void)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU };

	for (size_t i = 0; i < sizeof(numbers) / sizeof(*numbers); i++)
		if (signal(numbers[i], drop_draft) == SIG_IGN)
			signal(numbers[i], SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static FILE *open_draft(const struct stat *old)
{
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	snprintf(draft, sizeof(draft), "%.*s.ringtrace-XXXXXX", (int)(basename(target) - target),
		 target);
	drop_draft_at_signals();
	fd = mkostemp(draft, O_CLOEXEC);
	if (fd < 0)
		return NULL;
	/* Only root can give a file away. If the group differs, its rights must not carry over. */
	if (old && fchown(fd, old->st_uid, old->st_gid) && fchown(fd, -1, old->st_gid))
		fchmod(fd, old->st_mode & 0707);
	else
		fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask);
	return fdopen(fd, "w");
}

static bool is_descriptor(const char *path)
{
	return !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/", 6);
}

FILE *cli_output_open(const char *path)
{
	struct stat old;

	if (!path)
		return stdout;
	if (lstat(path, &old)) {
		if (errno != ENOENT)
			return NULL;
		snprintf(target, sizeof(target), "%s", path);
		return open_draft(NULL);
	}
	if (stat(path, &old) || !S_ISREG(old.st_mode) || is_descriptor(path))
		return fopen(path, "we");
	return realpath(path, target) && !access(target, W_OK) ? open_draft(&old) : NULL;
}

int cli_output_close(FILE *out, bool keep)
{
	int err = 0;

	if (out == stdout)
		return 0;
	if (fflush(out) || ferror(out))
		err = -(errno ?: EIO);
	if (fclose(out) && !err)
		err = -errno;
	if (*draft && keep && !err && rename(draft, target))
		err = -errno;
	if (*draft && (!keep || err))
		unlink(draft);
	return err;
}
