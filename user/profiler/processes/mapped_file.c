// SPDX-License-Identifier: MIT
#include "user/profiler/processes/mapped_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "user/base/system.h"

#define MAX_DESCRIPTORS 256

int rt_open_in_root(int root, const char *path, int flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return root < 0 ? open(path, (int)how.flags)
			: (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
}

int rt_file_open(int root, const char *path, int flags, struct stat *status)
{
	int place = rt_open_in_root(root, path, flags);
	char link[64];
	int fd = -1;

	if (place < 0)
		return -ENOENT;
	snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", place);
	/* O_NONBLOCK, or a lease could hold us up. */
	if (!fstat(place, status) && S_ISREG(status->st_mode))
		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	close(place);
	return fd < 0 ? -ENOENT : fd;
}

static bool same_device(int fd, const struct stat *status, const struct rt_region *region)
{
	struct statfs system;

	/* These two give stat() another device than they give the mapping. */
	return status->st_dev == region->device ||
	       (!fstatfs(fd, &system) &&
		(system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == BTRFS_SUPER_MAGIC));
}

/* A new file often gets the inode number of one that was just deleted. */
static bool same_generation(int fd, const struct rt_region *region)
{
	long generation = 0;

	return !region->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)region->generation;
}

static bool written_since(const struct stat *status, uint64_t time)
{
	uint64_t age = rt_time(CLOCK_REALTIME) - rt_nanoseconds(status->st_mtim);

	return time != UINT64_MAX && age < rt_now() - time;
}

static __attribute__((format(printf, 3, 4))) int
try_path(const struct rt_region *region, struct stat *status, const char *format, ...)
{
	char path[PATH_MAX + 64];
	va_list arguments;
	int fd;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = rt_file_open(-1, path, 0, status);
	if (fd < 0 || (status->st_ino == region->inode && same_device(fd, status, region) &&
		       same_generation(fd, region) && !written_since(status, region->time)))
		return fd;
	close(fd);
	return -ENOENT;
}

/* Another mount namespace has another mount of the same folder. */
int rt_foreign_root(pid_t tid)
{
	int root = rt_proc_root(tid);
	struct statx theirs, ours;

	if (root < 0)
		return -1;
	if (statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) ||
	    theirs.stx_mnt_id != ours.stx_mnt_id || theirs.stx_ino != ours.stx_ino)
		return root;
	close(root);
	return -1;
}

void rt_descriptors_visit(pid_t tid, bool (*visit)(void *context, const char *link), void *context)
{
	char path[32], link[sizeof(path) + NAME_MAX + 1];
	struct dirent *entry;
	DIR *folder;

	snprintf(path, sizeof(path), "/proc/%d/fd", tid);
	folder = rt_proc_is_allowed(tid) ? opendir(path) : NULL;
	if (!folder)
		return;
	for (int i = 0; i < MAX_DESCRIPTORS && (entry = readdir(folder)); i++) {
		snprintf(link, sizeof(link), "%s/%s", path, entry->d_name);
		if (visit(context, link))
			break;
	}
	closedir(folder);
}

struct descriptor_search {
	const struct rt_region *region;
	struct stat *status;
	int fd;
};

/* Without privilege, only a descriptor of the process leads to a memfd or a deleted file. */
static bool try_descriptor(void *context, const char *link)
{
	struct descriptor_search *search = context;

	if (!stat(link, search->status) && search->status->st_ino == search->region->inode)
		search->fd = try_path(search->region, search->status, "%s", link);
	return search->fd >= 0;
}

int rt_mapped_file_open(const struct rt_region *region, struct stat *status)
{
	struct descriptor_search search = { region, status, -ENOENT };
	int fd = try_path(region, status, "/proc/%d/root%s", region->tid, region->path);

	/* The process has exited; or the file is deleted, and only /proc still leads to it. */
	if (fd < 0)
		fd = try_path(region, status, "%s", region->path);
	if (fd < 0)
		fd = try_path(region, status, "/proc/%d/exe", region->tid);
	if (fd < 0)
		fd = try_path(region, status, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
			      region->tid, region->start, region->end);
	/* What is shared is a JIT's memory, which may be mapped thousands of times. */
	if (fd >= 0 || region->shared)
		return fd;
	rt_descriptors_visit(region->tid, try_descriptor, &search);
	return search.fd;
}
