// SPDX-License-Identifier: MIT
#include "user/session/outputs/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/map.h"
#include "user/base/numbers.h"
#include "user/base/vector.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/sink.h"

/* Of one stem's files, before the others are taken to be like them. */
#define ENOUGH_READ 100

struct tally {
	uint32_t ours, others;
};

static bool has_key(const uint8_t *header, size_t size, const char *key, const char *value)
{
	struct rt_buffer wanted = { 0 };
	bool found;

	rt_put_string(&wanted, key);
	rt_put_string(&wanted, value);
	found = !wanted.failed && memmem(header, size, wanted.data, wanted.size);
	rt_buffer_free(&wanted);
	return found;
}

static uint64_t number_of(const char *name, const char *stem, const char *series)
{
	size_t end = rt_path_stem(name), at = strlen(stem) + 1;

	if (!name[end] || at >= end || end - at >= 19 || strncmp(name, stem, at - 1) != 0 ||
	    name[at - 1] != '.' || strspn(name + at, "0123456789") != end - at ||
	    rt_path_is_packed(name) != rt_path_is_packed(series))
		return 0;
	return strtoull(name + at, NULL, 10);
}

static bool is_regular(int folder, struct rt_scanned *file)
{
	return !fstatat(folder, file->name, &file->status, AT_SYMLINK_NOFOLLOW) &&
	       S_ISREG(file->status.st_mode);
}

/* A NULL @series is any. */
static bool belongs(int folder, const char *series, struct rt_scanned *file)
{
	uint8_t header[RT_STORED_HEAD + RT_MAX_HEADER];
	ssize_t size;
	bool ours;
	int fd;

	if (!is_regular(folder, file))
		return false;
	fd = openat(folder, file->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return false;
	size = read(fd, header, sizeof(header));
	ours = size > 0 && rt_begins_trace(header, size) &&
	       has_key(header, size, RT_KEY_FILE, basename(file->name)) &&
	       (!series || has_key(header, size, RT_KEY_SERIES, series));
	file->in_use = ours && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	/* Again, as it may have been finished meanwhile. */
	ours = ours && !fstat(fd, &file->status);
	close(fd);
	return ours;
}

/* A file that is called @stem.NUMBER.nettrace belongs, whichever series its header names. */
static const char *series_to_ask(const char *name, const char *stem, const char *series)
{
	return number_of(name, basename(stem), series) ? NULL : series;
}

static DIR *open_folder_of(const char *stem)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s.", (int)(basename(stem) - stem), stem);
	return opendir(path);
}

bool rt_scan_confirm(const char *stem, const char *series, const char *path)
{
	struct rt_scanned file = { .name = path };

	return belongs(AT_FDCWD, series_to_ask(basename(path), stem, series), &file) &&
	       !file.in_use;
}

static bool has_successor(int folder, const char *name)
{
	char next[PATH_MAX];

	return rt_path_step(name, 1, next) && !faccessat(folder, next, F_OK, 0);
}

/* The last of a stem's files is always read, as it may be in use. */
static bool seems_to_belong(int folder, const char *series, struct rt_scanned *file,
			    struct tally *tally)
{
	bool ours;

	file->unread =
		tally->ours >= ENOUGH_READ && !tally->others && has_successor(folder, file->name);
	if (file->unread)
		return is_regular(folder, file);
	if (tally->others >= ENOUGH_READ && !tally->ours && series)
		return false;
	ours = belongs(folder, series, file);
	/* A file that has just been made or deleted says nothing of the others. */
	if (file->status.st_size)
		++*(ours ? &tally->ours : &tally->others);
	return ours;
}

/* The length of what precedes NUMBER.nettrace. */
static size_t before_number(const char *name)
{
	size_t length = rt_path_stem(name);

	while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
		length--;
	return length;
}

void rt_scan(const char *stem, const char *series,
	     void (*visit)(void *context, const struct rt_scanned *file), void *context)
{
	rt_map(struct tally) tallies = { 0 };

	rt_each_entry(entry, folder, open_folder_of(stem)) {
		const char *name = entry->d_name;
		struct rt_scanned file = { .name = name };
		struct tally *tally;

		if (rt_path_is_packed(name) != rt_path_is_packed(series) ||
		    (!name[rt_path_stem(name)] && strcmp(name, series) != 0))
			continue;
		tally = rt_map_put(&tallies, name, before_number(name)) ?: &(struct tally){ 0 };
		if (seems_to_belong(dirfd(folder), series_to_ask(name, stem, series), &file, tally))
			visit(context, &file);
	}
	rt_dict_free(&tallies.dict);
}

static int highest_first(const void *left, const void *right)
{
	return RT_ORDER(*(const uint64_t *)right, *(const uint64_t *)left);
}

struct rt_numbering rt_scan_numbers(const char *stem, const char *series)
{
	struct rt_numbering newest = { 0 };
	rt_vector(uint64_t) numbers = { 0 };

	rt_each_entry(entry, folder, open_folder_of(stem))
		rt_push(&numbers, number_of(entry->d_name, basename(stem), series));
	rt_sort(&numbers, highest_first);
	rt_each(number, &numbers) {
		char path[PATH_MAX];
		struct rt_scanned file = { .name = path };

		if (newest.last || !*number || rt_path_number(path, stem, *number, series))
			break;
		if (belongs(AT_FDCWD, NULL, &file))
			newest = (struct rt_numbering){ *number, file.in_use };
	}
	rt_vector_free(&numbers);
	return newest;
}
