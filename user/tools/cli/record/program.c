// SPDX-License-Identifier: MIT
/* The file that a command names: where it is, and whether our library can enter it. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/system.h"
#include "user/tools/cli/record/record.h"

#define MAX_INTERPRETERS 5

static int check_file(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	return eaccess(path, X_OK) ? -EACCES : 0;
}

int cli_program_find(const char *name, char path[PATH_MAX])
{
	const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
	int worst = -ENOENT;

	snprintf(path, PATH_MAX, "%s", name);
	if (strchr(name, '/'))
		return check_file(name);
	for (;;) {
		int length = strcspn(folder, ":");
		int err;

		snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
		err = check_file(path);
		if (!err)
			return 0;
		if (err == -EACCES && access(path, F_OK) == 0)
			worst = err;
		if (!folder[length])
			return worst;
		folder += length + 1;
	}
}

/* Replaces the path of a script by that of its interpreter. */
static bool follow_script(char path[PATH_MAX])
{
	char line[256], *name = line + 2;

	if (rt_read_line(path, line, sizeof(line)) < 3 || strncmp(line, "#!", 2) != 0)
		return false;
	name += strspn(name, " \t");
	snprintf(path, PATH_MAX, "%.*s", (int)strcspn(name, " \t"), name);
	return true;
}

static bool gains_privilege(const char *path)
{
	struct statvfs mount;
	struct stat file;

	if (stat(path, &file) || statvfs(path, &mount) || mount.f_flag & ST_NOSUID ||
	    prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0)
		return false;
	return (file.st_mode & S_ISUID && file.st_uid != getuid()) ||
	       (file.st_mode & S_ISGID && file.st_gid != getgid()) ||
	       (getuid() && getxattr(path, "security.capability", NULL, 0) > 0);
}

/* The name of an ELF file's loader, which is empty if it has none. False if it is no ELF file. */
static bool read_loader(const char *path, char loader[PATH_MAX])
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	memset(loader, 0, PATH_MAX);
	if (read(fd, &header, sizeof(header)) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
		close(fd);
		return false;
	}
	if (header.e_ident[EI_CLASS] != ELFCLASS64)
		snprintf(loader, PATH_MAX, "32-bit");
	for (size_t i = 0; i < header.e_phnum && !*loader; i++)
		if (pread(fd, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)) !=
			    sizeof(segment) ||
		    (segment.p_type == PT_INTERP &&
		     pread(fd, loader, PATH_MAX - 1, segment.p_offset) < 0))
			break;
	close(fd);
	return true;
}

static const char *why_no_preload(const char *path)
{
	char ours[PATH_MAX], theirs[PATH_MAX];

	/* A loader that is run by name has none itself. */
	if (!read_loader(path, theirs) || !read_loader("/proc/self/exe", ours) ||
	    strcmp(basename(ours), basename(*theirs ? theirs : path)) == 0)
		return NULL;
	return *theirs ? "is built for another C library or machine" : "is statically linked";
}

/* musl would die of our libraries. It does not expand this, and passes over what it cannot find. */
#define ROOT_FOR_GLIBC "/$LIB/../../.."

static int add_preload(char preload[PATH_MAX], const char *name)
{
	char path[PATH_MAX];
	int fd = rt_profiler_neighbour(name, path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return rt_fail(-ENOENT, "cannot find %s; install it beside " RT_PROFILER_LIBRARY,
			       name);
	/* LD_PRELOAD has no way to quote these, and the list must have room for two. */
	if (strpbrk(path, " :$") || strlen(path) >= PATH_MAX / 4)
		snprintf(path, PATH_MAX, "/proc/%d/fd/%d", getpid(), fd);
	else
		close(fd);
	stpcpy(stpcpy(preload + strlen(preload), *preload ? ":" ROOT_FOR_GLIBC : ROOT_FOR_GLIBC),
	       path);
	return 0;
}

static int check_sampling(const char *path, const char *method, const char *no_preload)
{
	bool timers = rt_method_is(method, "timers");

	if ((timers || rt_method_is(method, "perf")) && gains_privilege(path))
		return rt_fail(
			-EPERM,
			"cannot sample '%s' without BPF: it is set-id or has file capabilities; get BPF as above, or give -F 0 for events alone",
			path);
	if (timers && no_preload)
		return rt_fail(
			-ENOEXEC,
			"cannot sample '%s': it %s, so it cannot load the timers; allow perf events or BPF as above, or give -F 0 for events alone",
			path, no_preload);
	return 0;
}

/* A static program may still report its own allocations, or start others. */
static int check_hooks(const char *path, const char *no_preload)
{
	if (gains_privilege(path))
		return rt_fail(
			-EPERM,
			"cannot see the allocations or exceptions of '%s': it is set-id or has file capabilities, so it ignores LD_PRELOAD; record a plain copy",
			path);
	if (no_preload)
		rt_log(RINGTRACE_WARNING,
		       "the calls of malloc and the throws of '%s' are not seen: it %s, so it cannot load " RT_HOOKS_LIBRARY,
		       path, no_preload);
	return 0;
}

int cli_program_prepare(char path[PATH_MAX], const char *method, bool hooks, char preload[PATH_MAX])
{
	const char *no_preload;
	int err;

	*preload = '\0';
	for (int i = 0; i < MAX_INTERPRETERS && follow_script(path); i++)
		continue;
	no_preload = why_no_preload(path);
	err = check_sampling(path, method, no_preload);
	if (!err && hooks)
		err = check_hooks(path, no_preload) ?: add_preload(preload, RT_HOOKS_LIBRARY);
	if (!err && rt_method_has_timers(method) && !no_preload)
		err = add_preload(preload, RT_PRELOAD_LIBRARY);
	return err;
}
