// SPDX-License-Identifier: MIT
#include "user/session/outputs/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/numbers.h"
#include "user/base/vector.h"
#include "user/session/outputs/packer.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/sink.h"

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

/* A file that is called STEM.NUMBER.nettrace belongs, whichever series its header names. */
static bool belongs(int folder, const char *series, struct rt_scanned *file)
{
	uint8_t header[RT_STORED_HEAD + RT_MAX_HEADER];
	ssize_t size;
	bool ours;
	int fd;

	if (fstatat(folder, file->name, &file->status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(file->status.st_mode))
		return false;
	fd = openat(folder, file->name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return false;
	size = read(fd, header, sizeof(header));
	ours = size > 0 && rt_begins_trace(header, size) &&
	       has_key(header, size, RT_KEY_FILE, basename(file->name)) &&
	       (file->number || has_key(header, size, RT_KEY_SERIES, series));
	file->in_use = ours && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	/* Again, as it may have been finished meanwhile. */
	ours = ours && !fstat(fd, &file->status);
	close(fd);
	return ours;
}

static DIR *open_folder_of(const char *stem)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s.", (int)(basename(stem) - stem), stem);
	return opendir(path);
}

void rt_scan(const char *stem, const char *series,
	     void (*visit)(void *context, const struct rt_scanned *file), void *context)
{
	rt_each_entry(entry, folder, open_folder_of(stem)) {
		const char *name = entry->d_name;
		struct rt_scanned file = { name,
					   .number = number_of(name, basename(stem), series) };
		bool may_belong = name[rt_path_stem(name)] || !strcmp(name, series);

		if ((file.number || may_belong) && belongs(dirfd(folder), series, &file))
			visit(context, &file);
	}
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
		struct rt_scanned file = { path, .number = *number };

		if (newest.last || !*number || rt_path_number(path, stem, *number, series))
			break;
		if (belongs(AT_FDCWD, series, &file))
			newest = (struct rt_numbering){ *number, file.in_use };
	}
	rt_vector_free(&numbers);
	return newest;
}
