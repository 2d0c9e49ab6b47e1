// SPDX-License-Identifier: MIT
#include "user/profiler/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "nettrace/table.h"
#include "user/profiler/host.h"

#define STAT_END_CODE 27 /* the field's number in proc(5); the stack's start is next */

int rt_proc_read(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), err;
	ssize_t length;

	*text = '\0';
	if (fd < 0)
		return -errno;
	length = read(fd, text, size - 1);
	err = length < 0 ? -errno : 0;
	close(fd);
	if (length >= 0)
		text[length] = '\0';
	return err;
}

uint64_t rt_proc_namespace(const char *kind)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), "/proc/thread-self/ns/%s", kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

int rt_proc_image(pid_t tid, struct rt_image *image)
{
	char path[64], text[1024], *at;
	int err;

	/* /proc/TID/stat would add up every thread's times. */
	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", tid, tid);
	err = rt_proc_read(path, text, sizeof(text));
	if (err)
		return err;
	at = strrchr(text, ')');
	for (int field = 2; at && field < STAT_END_CODE; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return -EPROTO;
	image->end_code = strtoull(at, &at, 10);
	image->start_stack = strtoull(at, NULL, 10);
	if (!image->start_stack)
		image->end_code = 0;
	return 0;
}

static void put_quoted(struct nt_buffer *line, const char *word, size_t length)
{
	bool plain = length;

	for (size_t i = 0; i < length; i++)
		plain &= (uint8_t)word[i] > ' ' && !strchr("!\"#$&'()*;<>?[\\]`{|}~", word[i]);
	nt_put(line, "'", !plain);
	for (size_t i = 0; i < length; i++) {
		if (word[i] == '\'')
			nt_put(line, "'\\'", 3);
		nt_put(line, &word[i], 1);
	}
	nt_put(line, "'", !plain);
}

char *rt_proc_quote(const char *arguments, size_t size)
{
	struct nt_buffer line = { 0 };

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(arguments + at, size - at);
		nt_put(&line, " ", at > 0);
		put_quoted(&line, arguments + at, length);
	}
	nt_put_uint(&line, 0, 1);
	if (line.failed)
		nt_buffer_free(&line);
	return (char *)line.data;
}

/* "start-end perms offset major:minor inode path". False unless it is executable. */
static bool parse_region(char *at, struct rt_region *region)
{
	unsigned major;

	region->start = strtoull(at, &at, 16);
	region->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 5) < 5 || at[3] != 'x')
		return false;
	region->offset = strtoull(at + 5, &at, 16);
	major = strtoul(at, &at, 16);
	region->device = makedev(major, strtoul(at + 1, &at, 16));
	region->inode = strtoull(at, &at, 10);
	at[strcspn(at, "\n")] = '\0';
	region->path = at + strspn(at, " ");
	return true;
}

int rt_proc_regions(pid_t tid, rt_region_fn *visit, void *context)
{
	struct rt_region region = { .tid = tid, .time = rt_host_time(CLOCK_MONOTONIC) };
	char path[64], *line = NULL;
	int err = -ESRCH; /* a thread that has exited shows none */
	size_t size = 0;
	FILE *maps;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	maps = fopen(path, "re");
	if (!maps)
		return -errno;
	for (; getline(&line, &size, maps) > 0; err = 0)
		if (parse_region(line, &region))
			visit(context, &region);
	free(line);
	fclose(maps);
	return err;
}

static void add_children(struct nt_table *pids, pid_t pid, pid_t tid)
{
	char path[64], *word = NULL;
	size_t size = 0;
	FILE *children;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/children", pid, tid);
	children = fopen(path, "re");
	if (!children)
		return;
	while (getdelim(&word, &size, ' ', children) > 0)
		nt_table_intern(pids, &(pid_t){ (pid_t)strtol(word, NULL, 10) }, sizeof(pid_t));
	free(word);
	fclose(children);
}

static int visit_threads(pid_t pid, struct nt_table *children, rt_thread_fn *visit, void *context)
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

		if (tid)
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
	struct nt_table pids = { 0 };
	int err = visit_threads(pid, descendants ? &pids : NULL, visit, context);

	for (uint32_t i = 0; i < pids.count; i++)
		visit_threads(*(const pid_t *)nt_table_key(&pids, i, NULL), &pids, visit, context);
	nt_table_free(&pids);
	return err;
}
