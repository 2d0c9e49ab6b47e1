// SPDX-License-Identifier: MIT
#include "user/profiler/scope/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "bpf/command.h"
#include "user/base/access.h"
#include "user/base/command_line.h"
#include "user/base/proc_stat.h"
#include "user/base/system.h"

#define PF_FORKNOEXEC 0x40

uint64_t rt_proc_namespace(const char *kind)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

int rt_proc_stat(pid_t tid, struct rt_proc_stat *stat)
{
	uint64_t tick = RT_SECOND / sysconf(_SC_CLK_TCK);
	struct rt_stat file;
	const uint64_t *fields = file.fields;
	int err = rt_stat_read(&file, tid, tid);

	if (err)
		return err;
	*stat = (struct rt_proc_stat){
		.parent = (pid_t)fields[RT_STAT_PARENT],
		.before_exec = fields[RT_STAT_FLAGS] & PF_FORKNOEXEC,
		.birth = fields[RT_STAT_START_TIME] * tick,
		.children_time = (fields[RT_STAT_CHILDREN_USER_TIME] +
				  fields[RT_STAT_CHILDREN_SYSTEM_TIME]) *
				 tick,
	};
	if (fields[RT_STAT_START_STACK])
		stat->image =
			(struct rt_image){ fields[RT_STAT_END_CODE], fields[RT_STAT_START_STACK] };
	return 0;
}

bool rt_proc_is_allowed(pid_t tid)
{
	struct rt_proc_stat stat;

	return rt_access_allows(tid) ||
	       (!rt_proc_stat(tid, &stat) && stat.parent == getpid() && stat.before_exec);
}

int rt_proc_name(pid_t pid, pid_t tid, char name[RT_NAME_SIZE])
{
	char path[64], line[RT_NAME_SIZE + 1];
	ssize_t length;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", pid, tid);
	length = rt_read_file(path, line, sizeof(line));
	*(char *)mempcpy(name, line, length > 0 ? length - 1 : 0) = '\0';
	return length < 0 ? (int)length : 0;
}

char *rt_proc_command(pid_t tid)
{
	char path[64], arguments[RT_COMMAND_SIZE + 1];
	ssize_t size;

	snprintf(path, sizeof(path), "/proc/%d/cmdline", tid);
	size = rt_read_file(path, arguments, sizeof(arguments));
	/* A program that rewrites its arguments pads them. */
	while (size > 2 && !memcmp(arguments + size - 3, "\0\0", 3))
		size--;
	return size > 0 && rt_proc_is_allowed(tid) ? rt_command_quote(arguments, size) : NULL;
}

int rt_proc_root(pid_t tid)
{
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/root", tid);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool rt_region_is_anonymous(const struct rt_region *region)
{
	return !*region->path || !strcmp(region->path, "//anon") ||
	       !strncmp(region->path, "[anon:", 6);
}

uint64_t rt_region_offset(const struct rt_region *region)
{
	if (rt_region_is_anonymous(region))
		return region->start;
	return region->inode ? region->offset : 0;
}

/* "start-end perms offset major:minor inode path". False unless it is wanted. */
static bool parse_region(char *at, bool all, struct rt_region *region)
{
	unsigned major;

	region->start = strtoull(at, &at, 16);
	region->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 5) < 5 || (at[3] != 'x' && !(all && at[1] == 'r')))
		return false;
	region->shared = at[4] == 's';
	region->offset = strtoull(at + 5, &at, 16);
	major = strtoul(at, &at, 16);
	region->device = makedev(major, strtoul(at + 1, &at, 16));
	region->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	region->path = at + strspn(at, " ");
	return true;
}

static int visit_regions(pid_t tid, bool all, rt_region_fn *visit, void *context)
{
	struct rt_region region = { .tid = tid, .time = rt_now() };
	char path[64], *line = NULL;
	int err = -ESRCH; /* a thread that has exited shows none */
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = rt_open_stream(AT_FDCWD, path);
	if (!maps)
		return -errno;
	/* CAP_PERFMON opens that file of any process. */
	if (!rt_proc_is_allowed(tid)) {
		fclose(maps);
		return -ESRCH;
	}
	for (; getline(&line, &size, maps) > 0; err = 0)
		if (parse_region(line, all, &region))
			visit(context, &region);
	free(line);
	fclose(maps);
	return err;
}

int rt_proc_regions(pid_t tid, rt_region_fn *visit, void *context)
{
	return visit_regions(tid, false, visit, context);
}

int rt_proc_all_regions(pid_t tid, rt_region_fn *visit, void *context)
{
	return visit_regions(tid, true, visit, context);
}

void rt_proc_pids(struct rt_dict *pids, int folder, const char *path)
{
	FILE *list = rt_open_stream(folder, path);
	char word[16];

	if (!list)
		return;
	while (fscanf(list, "%15s", word) == 1) {
		pid_t pid = (pid_t)strtol(word, NULL, 10);

		/* A cgroup lists as 0 what our namespace cannot see. */
		if (pid > 0)
			rt_dict_intern(pids, &pid, sizeof(pid));
	}
	fclose(list);
}

static void add_children(struct rt_dict *pids, pid_t pid, pid_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);
	rt_proc_pids(pids, AT_FDCWD, path);
}

static int visit_threads(pid_t pid, struct rt_dict *children, rt_thread_fn *visit, void *context)
{
	struct dirent **entries;
	char path[64];
	int count;

	/* Listed in one go, or a process that keeps making threads could keep us here. */
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	count = scandir(path, &entries, NULL, NULL);
	if (count < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	for (int i = 0; i < count; i++) {
		pid_t tid = (pid_t)strtol(entries[i]->d_name, NULL, 10);

		if (tid && rt_proc_is_allowed(tid))
			visit(context, pid, tid);
		if (tid && children)
			add_children(children, pid, tid);
		free(entries[i]);
	}
	free(entries);
	return 0;
}

int rt_proc_threads(pid_t pid, bool descendants, rt_thread_fn *visit, void *context)
{
	struct rt_dict pids = { 0 };
	int err = visit_threads(pid, descendants ? &pids : NULL, visit, context);

	for (uint32_t i = 0; i < pids.count; i++)
		visit_threads(*(const pid_t *)rt_dict_key(&pids, i, NULL), &pids, visit, context);
	rt_dict_free(&pids);
	return err;
}
