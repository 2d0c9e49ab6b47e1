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
#include "user/session/outputs/path.h"
#include "user/session/outputs/sink.h"

#define MAX_HEADER 8192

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

static uint64_t number_of(const char *name, const char *stem)
{
	size_t end = rt_path_stem(name), at = strlen(stem) + 1;

	if (!name[end] || at >= end || end - at >= 19 || strncmp(name, stem, at - 1) != 0 ||
	    name[at - 1] != '.' || strspn(name + at, "0123456789") != end - at)
		return 0;
	return strtoull(name + at, NULL, 10);
}

/* A file that is called STEM.NUMBER.nettrace belongs, whichever series its header names. */
static bool belongs(int folder, const char *series, struct rt_scanned *file)
{
	uint8_t header[MAX_HEADER];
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
	ours = size > (ssize_t)strlen(NT_MAGIC) && !memcmp(header, NT_MAGIC, strlen(NT_MAGIC)) &&
	       has_key(header, size, RT_KEY_FILE, file->name) &&
	       (file->number || has_key(header, size, RT_KEY_SERIES, series));
	file->in_use = ours && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
	/* Again, as it may have been finished meanwhile. */
	ours = ours && !fstat(fd, &file->status);
	close(fd);
	return ours;
}

void rt_scan(const char *stem, const char *series,
	     void (*visit)(void *context, const struct rt_scanned *file), void *context)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s.", (int)(basename(stem) - stem), stem);
	rt_each_entry(entry, folder, opendir(path)) {
		const char *name = entry->d_name;
		struct rt_scanned file = { name, .number = number_of(name, basename(stem)) };
		bool may_belong = series && (name[rt_path_stem(name)] || !strcmp(name, series));

		if ((file.number || may_belong) && belongs(dirfd(folder), series, &file))
			visit(context, &file);
	}
}

static void note_number(void *context, const struct rt_scanned *file)
{
	struct rt_numbering *numbering = context;

	numbering->last = MAX(numbering->last, file->number);
	numbering->in_use |= file->in_use;
}

struct rt_numbering rt_scan_numbers(const char *stem)
{
	struct rt_numbering numbering = { 0 };

	rt_scan(stem, NULL, note_number, &numbering);
	return numbering;
}
