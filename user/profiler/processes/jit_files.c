// SPDX-License-Identifier: MIT
#include "user/profiler/processes/jit_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/profiler/processes/mapped_file.h"

#define TIME_SLACK (20 * RT_MS) /* both a file's time and a process's are coarse */

struct search {
	const struct rt_jit_writers *writers;
	rt_jit_file_fn *visit;
	void *context;
};

static uint64_t real_time(clockid_t clock, uint64_t time)
{
	return rt_time(CLOCK_REALTIME) - (rt_time(clock) - time);
}

static void close_tmp(const struct rt_jit_writer *writer)
{
	if (writer->pid && writer->tmp >= 0)
		close(writer->tmp);
}

/* Its root would not do: a container's mounts come apart when it ends. */
static int open_tmp(pid_t pid)
{
	int root = rt_foreign_root(pid);
	int tmp = root < 0 ? -1 : rt_open_in_root(root, "/tmp", O_DIRECTORY);

	if (root >= 0)
		close(root);
	return tmp;
}

/* Leaves @writer alone if the process is gone, or if another has its pid by now. */
static bool look_at(struct rt_jit_writer *writer, pid_t pid, struct rt_proc_stat *stat)
{
	struct rt_jit_writer now = { pid, (pid_t)rt_status_read(pid, "NSpid", 10).last ?: pid,
				     rt_status_read(pid, "Uid", 10).last, open_tmp(pid), 0 };
	bool alive = !rt_proc_stat(pid, stat) && stat->image.end_code;

	now.birth = alive ? real_time(CLOCK_BOOTTIME, stat->birth) : 0;
	if (!alive || (writer->pid && now.birth > writer->birth + RT_SECOND)) {
		close_tmp(&now);
		return false;
	}
	close_tmp(writer);
	*writer = now;
	return true;
}

/* Of a process that was gone before we looked, we can try only our own /tmp. */
static void guess(struct rt_jit_writer *writer, const struct rt_process *process)
{
	if (!writer->pid && process->start_time)
		*writer = (struct rt_jit_writer){ process->pid, process->pid, geteuid(), -1,
						  real_time(CLOCK_MONOTONIC, process->start_time) };
}

/* Where we have not heard of the fork. A process that has not run exec has its parent's image. */
static void find_forebears(struct rt_jit_writers *writers, struct rt_proc_stat stat)
{
	const struct rt_image image = stat.image;

	while (stat.before_exec && writers->count < RT_MAX_JIT_WRITERS) {
		struct rt_jit_writer *next = &writers->all[writers->count];

		if (!look_at(next, stat.parent, &stat))
			return;
		if (rt_images_differ(&image, &stat.image)) {
			close_tmp(next);
			return;
		}
		writers->count++;
	}
}

static void look_at_process(struct rt_jit_writers *writers, const struct rt_process *process)
{
	struct rt_proc_stat stat = { 0 };
	bool alive = look_at(writers->all, process->pid, &stat), is_first = !writers->count;

	guess(writers->all, process);
	writers->count += is_first;
	if (alive && is_first)
		find_forebears(writers, stat);
}

/* The child itself is looked at with its first sample. */
void rt_jit_writers_inherit(struct rt_jit_writers *writers, struct rt_jit_writers *from,
			    const struct rt_process *parent)
{
	if (!from->all->pid)
		look_at_process(from, parent);
	writers->count = MIN(from->count + 1, RT_MAX_JIT_WRITERS);
	for (unsigned i = 1; i < writers->count; i++) {
		struct rt_jit_writer *copy = &writers->all[i];

		*copy = from->all[i - 1];
		if (copy->pid && copy->tmp >= 0)
			copy->tmp = fcntl(copy->tmp, F_DUPFD_CLOEXEC, 0);
	}
}

bool rt_jit_may_be_younger(const struct stat *status, const struct rt_jit_writer *writer)
{
	return rt_nanoseconds(status->st_mtim) + TIME_SLACK >= writer->birth;
}

void rt_jit_writers_free(struct rt_jit_writers *writers)
{
	for (unsigned i = 0; i < writers->count; i++)
		close_tmp(&writers->all[i]);
}

/* Anyone can write to /tmp, and an earlier process may have had the pid. */
static void try_map(const struct search *search, const struct rt_jit_writer *writer, int tmp,
		    pid_t pid)
{
	struct rt_jit_found found = { .writer = writer == search->writers->all ? 0 : writer->pid };
	char path[64];

	snprintf(path, sizeof(path), "%s/perf-%d.map", tmp < 0 ? "/tmp" : "", pid);
	found.fd = rt_file_open(tmp, path, O_NOFOLLOW, &found.status);
	if (found.fd < 0)
		return;
	if ((found.status.st_uid == writer->uid || !found.status.st_uid) &&
	    rt_jit_may_be_younger(&found.status, writer))
		search->visit(search->context, &found);
	else
		close(found.fd);
}

/* Whether @path is that of a perf map or a jitdump file, which may be deleted. */
static bool is_named(const struct search *search, const char *path, struct rt_jit_found *found)
{
	const char *name = basename(path), *suffix;
	char *end;
	long pid;

	found->is_dump = !strncmp(name, "jit-", 4);
	if (!found->is_dump && strncmp(name, "perf-", 5) != 0)
		return false;
	pid = strtol(strchr(name, '-') + 1, &end, 10);
	for (unsigned i = 1; i < search->writers->count; i++)
		if (search->writers->all[i].own_pid == pid && search->writers->all->own_pid != pid)
			found->writer = search->writers->all[i].pid;
	suffix = found->is_dump ? ".dump" : ".map";
	return !strncmp(end, suffix, strlen(suffix)) && strchr(" ", end[strlen(suffix)]);
}

/* A runtime maps its jitdump file for the very purpose that perf hears of it. */
static void try_mapping(const struct search *search, pid_t pid, const struct rt_mapping *mapping)
{
	struct rt_region region = mapping->module->region;
	struct rt_jit_found found = { 0 };

	if (!region.inode || !is_named(search, region.path, &found))
		return;
	region.tid = pid;
	region.time = UINT64_MAX;
	found.fd = rt_mapped_file_open(&region, &found.status);
	if (found.fd >= 0)
		search->visit(search->context, &found);
}

/* A daemon goes on writing to the map of a parent that is long gone. */
static bool try_descriptor(void *context, const char *link)
{
	const struct search *search = context;
	struct rt_jit_found found = { .is_held = true };
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) > 0 && is_named(search, path, &found) &&
	    !lstat(link, &found.status) && found.status.st_mode & S_IWUSR &&
	    (found.fd = rt_file_open(-1, link, 0, &found.status)) >= 0)
		search->visit(search->context, &found);
	return false;
}

void rt_jit_files_find(struct rt_jit_writers *writers, const struct rt_process *process,
		       rt_jit_file_fn *visit, void *context)
{
	struct search search = { writers, visit, context };

	look_at_process(writers, process);
	for (const struct rt_jit_writer *writer = writers->all + writers->count;
	     writer-- > writers->all;) {
		/* A tool outside the namespace knows only the other pid. */
		if (writer->own_pid != writer->pid)
			try_map(&search, writer, -1, writer->pid);
		if (writer->pid)
			try_map(&search, writer, writer->tmp, writer->own_pid);
	}
	rt_each(mapping, &process->mappings)
		try_mapping(&search, process->pid, mapping);
	/* This costs the most, and so is done ever more seldom. */
	writers->searches++;
	if (!(writers->searches & (writers->searches - 1)))
		rt_descriptors_visit(process->pid, try_descriptor, &search);
}
