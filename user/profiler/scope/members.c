// SPDX-License-Identifier: MIT
#include "user/profiler/scope/members.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "user/base/files.h"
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
	DIR *proc = opendir("/proc");

	rt_each_entry(entry, folder, proc)
		add_pid(pids, (pid_t)strtol(entry->d_name, NULL, 10), 0);
	return proc ? 0 : -errno;
}

static int list_cgroup(struct rt_dict *pids, int parent, const char *name, int depth)
{
	char path[NAME_MAX + 64];
	DIR *cgroup;

	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d/%s", parent, name);
	cgroup = opendir(path);
	rt_each_entry(entry, folder, cgroup)
		if (!strcmp(entry->d_name, "cgroup.procs"))
			rt_proc_pids(pids, dirfd(folder), entry->d_name);
		else if (entry->d_type == DT_DIR && depth < MAX_DEPTH &&
			 strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			list_cgroup(pids, dirfd(folder), entry->d_name, depth + 1);
	return cgroup ? 0 : -errno;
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
