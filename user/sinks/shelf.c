// SPDX-License-Identifier: MIT
#include "user/sinks/shelf.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "ring/system.h"
#include "user/base/log.h"
#include "user/sinks/path.h"
#include "user/sinks/sink.h"

#define MAX_HEADER 8192

struct file {
	char *path;
	uint64_t size, inode;
	int64_t changed;
};

struct header {
	size_t size;
	uint8_t bytes[MAX_HEADER];
};

static void add_file(struct rt_shelf *shelf, const char *path, const struct stat *found)
{
	struct file file = { NULL, found->st_size, found->st_ino,
			     (int64_t)ring_nanoseconds(found->st_mtim) };

	if (!shelf->keep_count && !shelf->keep_bytes)
		return;
	file.path = strdup(path);
	if (file.path && rt_fifo_add(&shelf->files, &file, sizeof(file)))
		shelf->bytes += file.size;
	else
		free(file.path);
}

void rt_shelf_add(struct rt_shelf *shelf, const char *path)
{
	struct stat found;

	if (!lstat(path, &found))
		add_file(shelf, path, &found);
}

static void remove_oldest(struct rt_shelf *shelf, bool deleting)
{
	struct file *file = rt_fifo_at(&shelf->files, struct file, 0);
	struct stat found;

	/* The user may have put something else in its place. */
	if (deleting && !lstat(file->path, &found) && found.st_ino == file->inode &&
	    (int64_t)ring_nanoseconds(found.st_mtim) == file->changed && unlink(file->path))
		rt_log(RINGTRACE_WARNING, "cannot delete %.500s: %s; delete it yourself",
		       file->path, rt_strerror(-errno));
	shelf->bytes -= file->size;
	free(file->path);
	rt_fifo_remove(&shelf->files, sizeof(*file));
}

void rt_shelf_trim(struct rt_shelf *shelf, uint64_t size)
{
	for (size_t count; (count = rt_fifo_count(&shelf->files, struct file)) &&
			   ((shelf->keep_count && count >= shelf->keep_count) ||
			    (shelf->keep_bytes && shelf->bytes + size > shelf->keep_bytes));)
		remove_oldest(shelf, true);
}

void rt_shelf_free(struct rt_shelf *shelf)
{
	while (rt_fifo_count(&shelf->files, struct file))
		remove_oldest(shelf, false);
	nt_buffer_free(&shelf->files.items);
	shelf->files = (struct rt_fifo){ 0 };
}

/* What follows @key and then @value, which may be NULL; or NULL if the header has no such thing. */
static const char *find_key(const struct header *header, const char *key, const char *value)
{
	struct nt_buffer wanted = { 0 };
	const char *found = NULL;

	nt_put_string(&wanted, key);
	if (value)
		nt_put_string(&wanted, value);
	if (!wanted.failed)
		found = memmem(header->bytes, header->size, wanted.data, wanted.size);
	found = found ? found + wanted.size : NULL;
	nt_buffer_free(&wanted);
	return found;
}

/* A stream's name is TIME-PID-RANDOM. */
static bool is_orphan(const struct header *header)
{
	const char *stream = find_key(header, "ringtrace.Stream", NULL);
	const char *dash = stream && *stream ? strchr(stream + 1, '-') : NULL;
	long pid = dash ? strtol(dash + 1, NULL, 10) : 0;

	return pid > 0 && (pid == getpid() || (kill((pid_t)pid, 0) && errno == ESRCH));
}

/* Where the number starts in a path that ends in .NUMBER.nettrace, or 0. */
static size_t find_number(const char *path)
{
	size_t end = rt_path_stem(path), at = end;

	while (at && isdigit((unsigned char)path[at - 1]))
		at--;
	return path[end] && at && at < end && end - at < 19 && path[at - 1] == '.' ? at : 0;
}

static void look_at(struct rt_shelf *shelf, const char *path, const char *stem, const char *series,
		    struct rt_survey *survey)
{
	size_t number = find_number(path);
	bool same_stem = number == strlen(stem) + 1 && !strncmp(path, stem, number - 1);
	struct header header = { 0 };
	struct stat found;
	ssize_t size;
	int fd;

	if (!number || (!same_stem && !shelf->keep_count && !shelf->keep_bytes) ||
	    lstat(path, &found) || !S_ISREG(found.st_mode))
		return;
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return;
	size = read(fd, header.bytes, sizeof(header.bytes) - 1);
	header.size = size > 0 ? size : 0;
	if (!memcmp(header.bytes, NT_MAGIC, strlen(NT_MAGIC)) &&
	    find_key(&header, RT_KEY_FILE, basename(path)) &&
	    (same_stem || (find_key(&header, RT_KEY_SERIES, series) && is_orphan(&header)))) {
		bool in_use = flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
		uint64_t own = same_stem ? strtoull(path + number, NULL, 10) : 0;

		survey->last = own > survey->last ? own : survey->last;
		survey->in_use |= in_use && same_stem;
		if (!in_use)
			add_file(shelf, path, &found);
	}
	close(fd);
}

static int compare_ages(const void *left, const void *right)
{
	const struct file *a = left, *b = right;

	if (a->changed != b->changed)
		return a->changed < b->changed ? -1 : 1;
	return (int)(strlen(a->path) - strlen(b->path)) ?: strcmp(a->path, b->path);
}

struct rt_survey rt_shelf_survey(struct rt_shelf *shelf, const char *stem, const char *series)
{
	int prefix = (int)(basename(stem) - stem);
	struct rt_survey survey = { 0 };
	char path[PATH_MAX];
	DIR *folder;

	snprintf(path, sizeof(path), "%.*s.", prefix, stem);
	folder = opendir(path);
	if (!folder)
		return survey;
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (snprintf(path, sizeof(path), "%.*s%s", prefix, stem, entry->d_name) < PATH_MAX)
			look_at(shelf, path, stem, series, &survey);
	closedir(folder);
	if (shelf->files.items.size)
		qsort(shelf->files.items.data, rt_fifo_count(&shelf->files, struct file),
		      sizeof(struct file), compare_ages);
	return survey;
}
