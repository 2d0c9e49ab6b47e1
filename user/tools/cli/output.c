// SPDX-License-Identifier: MIT
#include "user/tools/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/private_file.h"
#include "user/tools/cli/cli.h"

struct packed {
	int fd;
	struct rt_packer packer;
	char batch[RT_FRAME_SIZE];
};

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

static ssize_t write_packed(void *cookie, const char *data, size_t size)
{
	struct packed *packed = cookie;
	int err = rt_pack_file(&packed->packer, packed->fd, data, size);

	errno = -err;
	return err ? 0 : (ssize_t)size;
}

static int close_packed(void *cookie)
{
	struct packed *packed = cookie;

	rt_packer_free(&packed->packer);
	return close(packed->fd);
}

static FILE *stream_of(int fd, const char *path)
{
	static struct packed packed;
	FILE *out;

	errno = -fd;
	if (fd < 0)
		return NULL;
	if (!rt_path_is_packed(path))
		return fdopen(fd, "w");
	packed.fd = fd;
	out = fopencookie(&packed, "w",
			  (cookie_io_functions_t){ .write = write_packed, .close = close_packed });
	if (out)
		setvbuf(out, packed.batch, _IOFBF, sizeof(packed.batch));
	return out;
}

/* A file that is replaced passes its owner and mode on. */
static FILE *open_draft(const char *path, const struct stat *old)
{
	int fd;

	snprintf(draft, sizeof(draft), "%.*s.ringtrace-%lx", (int)(basename(target) - target),
		 target, rt_now() ^ (uint64_t)getpid() << 40);
	drop_draft_at_signals();
	fd = rt_create_private(draft, true);
	if (fd < 0 || !old)
		return stream_of(fd, path);
	/* Only root can give a file away. If the group differs, its rights must not carry over. */
	if (fchown(fd, old->st_uid, old->st_gid) && fchown(fd, -1, old->st_gid))
		fchmod(fd, old->st_mode & 0707);
	else
		fchmod(fd, old->st_mode & 0777);
	return stream_of(fd, path);
}

static bool is_descriptor(const char *path)
{
	return !strncmp(path, "/dev/std", 8) || !strncmp(path, "/dev/fd/", 8) ||
	       !strncmp(path, "/proc/", 6);
}

int cli_output_check(const char *path, bool is_trace)
{
	enum rt_content content;
	struct stat file;

	if (!path || stat(path, &file) || !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode)))
		return CLI_OK;
	if (rt_path_in_use(path))
		return cli_fail("%s is in use; choose another output", path);
	content = rt_path_content(path);
	if (content == RT_TRACE && !is_trace)
		return cli_fail("%s is a trace, and would be lost; choose another output", path);
	if (content == RT_PROGRAM || S_ISBLK(file.st_mode) || (content == RT_OTHER && is_trace))
		return cli_fail("%s is not %s, and would be lost; choose another output", path,
				is_trace ? "a trace" : "an earlier output");
	return CLI_OK;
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
		return open_draft(path, NULL);
	}
	if (stat(path, &old) || !S_ISREG(old.st_mode) || is_descriptor(path)) {
		int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, RT_PRIVATE_MODE);

		return stream_of(fd < 0 ? -errno : fd, path);
	}
	return realpath(path, target) && !access(target, W_OK) ? open_draft(path, &old) : NULL;
}

bool cli_output_has_draft(void)
{
	return *draft;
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
