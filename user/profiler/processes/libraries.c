// SPDX-License-Identifier: MIT
/* Finds the files of the libraries that a sample has notes on. Those are not trusted. */
#include "user/unwind/libraries.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/processes/processes.h"

#define HEAD_WORDS (sizeof(struct rt_library_note) / sizeof(__u64))
#define MAX_CACHED 4096

static int open_library(pid_t pid, const char *name, struct stat *status)
{
	char path[PATH_MAX + 32];
	int root, fd;

	if (*name != '/' || !strncmp(name, "/proc/self/", 11)) {
		snprintf(path, sizeof(path), *name == '/' ? "/proc/%d/%s" : "/proc/%d/cwd/%s", pid,
			 *name == '/' ? name + 11 : name);
		return rt_file_open(-1, path, 0, status);
	}
	root = rt_foreign_root(pid);
	fd = rt_file_open(root, name, 0, status);
	if (root >= 0)
		close(root);
	return fd;
}

/* The name may lead to another file by now. Then the module has only that name. */
static struct rt_module *find_module(struct rt_modules *modules, const struct rt_sample *sample,
				     const struct rt_library_note *note)
{
	struct rt_region region = { note->start, note->end, note->offset, .time = sample->time,
				    .tid = (pid_t)sample->pid };
	char link[64], path[PATH_MAX] = "";
	struct rt_module *module = NULL;
	struct stat status;
	int fd =
		rt_proc_is_allowed(region.tid) ? open_library(region.tid, note->name, &status) : -1;

	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	if (fd >= 0 && readlink(link, path, sizeof(path) - 1) > 0) {
		region.device = status.st_dev;
		region.inode = status.st_ino;
		region.path = path;
		module = rt_module_of(modules, &region);
	}
	if (fd >= 0)
		close(fd);
	if (module && module->summary.code_end > note->offset &&
	    rt_module_has_build_id(module, note->build_id))
		return module;
	rt_module_release(module);
	return rt_module_of(modules, &(struct rt_region){ .path = note->name });
}

/* A process's notes mostly repeat. */
static struct rt_module *module_of(struct rt_processes *processes, const struct rt_sample *sample,
				   const struct rt_library_note *note)
{
	uint64_t key = rt_hash(note, sizeof(*note) + note->name_words * sizeof(__u64), sample->pid);
	struct rt_module **known;

	if (processes->libraries.dict.count == MAX_CACHED)
		rt_processes_forget_libraries(processes);
	// NOLINTNEXTLINE(bugprone-sizeof-expression)
	known = rt_map_put(&processes->libraries, &key, sizeof(key));
	if (known && !*known)
		*known = find_module(processes->modules, sample, note);
	return known && *known ? rt_module_hold(*known) : NULL;
}

void rt_processes_take_libraries(struct rt_processes *processes, const struct rt_sample *sample,
				 const __u64 *notes, size_t words)
{
	while (words > HEAD_WORDS) {
		const struct rt_library_note *note = (const void *)notes;
		struct rt_timeline_event event = { sample->time, RT_LOADED,
						   .pid = (pid_t)sample->pid,
						   .tid = (pid_t)sample->tid };

		if (!note->name_words || note->name_words > words - HEAD_WORDS ||
		    note->name[note->name_words * sizeof(__u64) - 1])
			return;
		event.mapped = (typeof(event.mapped)){ note->start, note->end, note->offset,
						       module_of(processes, sample, note),
						       .build_id = note->build_id };
		if (event.mapped.module)
			rt_timeline_add(processes->timeline, &event);
		notes += HEAD_WORDS + note->name_words;
		words -= HEAD_WORDS + note->name_words;
	}
}

void rt_processes_forget_libraries(struct rt_processes *processes)
{
	rt_map_each(module, &processes->libraries)
		rt_module_release(*module);
	rt_dict_free(&processes->libraries.dict);
}
