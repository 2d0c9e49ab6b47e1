// SPDX-License-Identifier: MIT
#include "user/profiler/scope/members.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/profiler/scope/proc.h"

#define MAX_DEPTH 64

static void add_pid(void *pids, pid_t pid, pid_t tid)
{
	(void)tid;
	if (pid > 0)
		rt_dict_intern(pids, &pid, sizeof(pid));
}

static int list_all(struct rt_dict *pids)
{
	DIR *folder = opendir("/proc");

	if (!folder)
		return -errno;
	for (struct dirent *entry; (entry = readdir(folder));)
		add_pid(pids, (pid_t)strtol(entry->d_name, NULL, 10), 0);
	closedir(folder);
	return 0;
}

static int list_cgroup(struct rt_dict *pids, int parent, const char *name, int depth)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), err;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		err = -errno;
		if (fd >= 0)
			close(fd);
		return err;
	}
	rt_proc_pids(pids, fd, "cgroup.procs");
	for (struct dirent *entry; depth < MAX_DEPTH && (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			list_cgroup(pids, fd, entry->d_name, depth + 1);
	closedir(folder);
	return 0;
}

static int list(struct rt_dict *pids, const struct rt_profiler_config *config, int cgroup)
{
	switch (config->scope) {
	case RT_SCOPE_ALL:
		return list_all(pids);
	case RT_SCOPE_CGROUP:
		return list_cgroup(pids, cgroup, ".", 0);
	case RT_SCOPE_COMMAND:
		return 0; /* until its exec */
	default:
		return rt_proc_threads(config->pid, config->scope == RT_SCOPE_PROCESS, add_pid,
				       pids);
	}
}

int rt_members_list(struct rt_dict *pids, const struct rt_profiler_config *config, int cgroup)
{
	struct rt_dict all = { 0 };
	int err = list(rt_scope_is_limited(config) ? &all : pids, config, cgroup);

	for (uint32_t i = 0; i < all.count; i++)
		if (rt_members_at(&all, i) != getpid() &&
		    rt_proc_is_allowed(rt_members_at(&all, i)))
			add_pid(pids, rt_members_at(&all, i), 0);
	rt_dict_free(&all);
	return err;
}
