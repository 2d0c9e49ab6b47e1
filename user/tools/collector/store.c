// SPDX-License-Identifier: MIT
#include "user/tools/collector/store.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/segment.h"

#define INCOMING ".incoming"
#define FOLDER_MODE 0700
#define FILE_MODE 0600
#define OPEN_FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)
#define OPEN_FILE (O_RDWR | O_NOFOLLOW | O_CLOEXEC)

static int checked(int result)
{
	return result < 0 ? -errno : result;
}

static DIR *open_entries(int at, const char *path)
{
	int fd = openat(at, path, OPEN_FOLDER | O_NOFOLLOW);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (fd >= 0 && !folder)
		close(fd);
	return folder;
}

static int open_folders(struct rt_store *store)
{
	int err = rt_make_path(store->path, FOLDER_MODE);

	if (err)
		return err;
	store->root = open(store->path, OPEN_FOLDER);
	if (store->root < 0 || faccessat(store->root, ".", W_OK, AT_EACCESS) ||
	    (mkdirat(store->root, INCOMING, FOLDER_MODE) && errno != EEXIST))
		return -errno;
	store->incoming = openat(store->root, INCOMING, OPEN_FOLDER | O_NOFOLLOW);
	if (store->incoming < 0 || flock(store->incoming, LOCK_EX | LOCK_NB))
		return -errno;
	rt_each_entry(entry, folder, open_entries(store->incoming, "."))
		if (!fnmatch("[0-9]*.part", entry->d_name, 0))
			unlinkat(store->incoming, entry->d_name, 0);
	return 0;
}

int rt_store_open(struct rt_store *store, const char *path)
{
	int err;

	*store = (struct rt_store){
		.path = path, .root = -1, .incoming = -1, .lock = PTHREAD_MUTEX_INITIALIZER
	};
	err = open_folders(store);
	if (!err)
		return 0;
	rt_store_close(store);
	return rt_fail(err, "cannot keep a store in %s: %s", path,
		       err == -EWOULDBLOCK ? "another collector uses it" : rt_strerror(err));
}

void rt_store_close(struct rt_store *store)
{
	close(store->incoming);
	close(store->root);
	rt_catalog_free(&store->catalog);
	rt_catalog_free(&store->recount);
}

int rt_part_open(struct rt_store *store, struct rt_part *part)
{
	snprintf(part->name, sizeof(part->name), "%" PRIu64 ".part", ++store->parts);
	part->fd = openat(store->incoming, part->name, OPEN_FILE | O_CREAT | O_EXCL, FILE_MODE);
	return part->fd < 0 ? -errno : 0;
}

void rt_part_close(struct rt_store *store, struct rt_part *part)
{
	if (part->fd < 0)
		return;
	unlinkat(store->incoming, part->name, 0);
	close(part->fd);
	part->fd = -1;
}

static bool has_file(const struct rt_store *store, const struct rt_name *name, const char *suffix)
{
	struct stat file;

	return !fstatat(store->root, rt_name_file(name, suffix), &file, AT_SYMLINK_NOFOLLOW);
}

bool rt_store_has(const struct rt_store *store, const struct rt_name *name)
{
	return has_file(store, name, RT_PLAIN) || has_file(store, name, RT_PACKED);
}

static int make_folders(const struct rt_store *store, const struct rt_name *name)
{
	for (int levels = 1; levels <= RT_LEVELS; levels++)
		if (mkdirat(store->root, rt_name_folder(name, levels), FOLDER_MODE) &&
		    errno != EEXIST)
			return -errno;
	return 0;
}

/* All of them each time: whoever made a folder may not have synced it yet. */
static int sync_folders(const struct rt_store *store, const struct rt_name *name)
{
	int err = 0;

	for (int levels = RT_LEVELS; levels >= 0 && !err; levels--)
		err = rt_sync_folder(store->root, rt_name_folder(name, levels));
	return err == -ENOENT ? 0 : err; /* retention has been there since */
}

/* Counts a file, and dates it now, so that a recount which is under way does not count it again. */
static void count_arrival(struct rt_store *store, const struct rt_name *name, int fd, int segments)
{
	struct timespec now;
	struct rt_holding more;

	clock_gettime(CLOCK_REALTIME, &now);
	futimens(fd, (struct timespec[]){ now, now });
	more = (struct rt_holding){ segments, lseek(fd, 0, SEEK_END), now.tv_sec };
	rt_catalog_add(&store->catalog, rt_name_file(name, ""), more);
	rt_catalog_add(&store->recount, rt_name_file(name, ""), more);
}

static int move_in(struct rt_store *store, const struct rt_name *name, const struct rt_part *part,
		   const char *suffix)
{
	return checked(
		renameat(store->incoming, part->name, store->root, rt_name_file(name, suffix)));
}

static int pack(struct rt_store *store, int fd, struct rt_part *packed)
{
	return rt_part_open(store, packed) ?: rt_segment_pack(fd, packed->fd);
}

static int compare(const struct rt_store *store, const struct rt_name *name, int fd)
{
	int stored = checked(openat(store->root, rt_name_file(name, RT_PACKED),
				    O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
	int result;

	if (stored < 0)
		return stored;
	result = rt_segment_compare(fd, stored);
	close(stored);
	return result;
}

static int claim(struct rt_store *store, const struct rt_name *name, const struct rt_part *part)
{
	int result;

	pthread_mutex_lock(&store->lock);
	if (has_file(store, name, RT_PACKED))
		result = RT_STORED_BEFORE;
	else if (has_file(store, name, RT_PLAIN))
		result = RT_STILL_LIVE;
	else
		result = make_folders(store, name) ?: move_in(store, name, part, RT_PACKED);
	if (!result)
		count_arrival(store, name, part->fd, 1);
	pthread_mutex_unlock(&store->lock);
	return result;
}

int rt_store_put(struct rt_store *store, const struct rt_name *name, struct rt_part *part)
{
	struct rt_part packed = { .fd = -1 };
	int result = 0;

	if (!rt_segment_is_packed(part->fd)) {
		result = pack(store, part->fd, &packed);
		rt_part_close(store, part);
		*part = packed;
	}
	result = result ?: checked(fsync(part->fd)) ?: claim(store, name, part);
	if (result == RT_STORED_BEFORE)
		result = compare(store, name, part->fd);
	/* Few segments are ever read, and the next one is better written to pages that are warm. */
	posix_fadvise(part->fd, 0, 0, POSIX_FADV_DONTNEED);
	if (result == RT_SOUND || result == RT_STORED_BEFORE)
		return sync_folders(store, name) ?: result;
	return result;
}

static int open_live(const struct rt_store *store, const struct rt_name *name, int flags)
{
	int fd = checked(
		openat(store->root, rt_name_file(name, RT_PLAIN), OPEN_FILE | flags, FILE_MODE));
	int err = fd < 0 ? 0 : checked(flock(fd, LOCK_EX | LOCK_NB));

	if (err)
		close(fd);
	return err ?: fd;
}

int rt_store_begin_live(struct rt_store *store, const struct rt_name *name, int *fd)
{
	int result = RT_STREAM_REPEATS;

	*fd = -1;
	pthread_mutex_lock(&store->lock);
	if (!rt_store_has(store, name)) {
		*fd = make_folders(store, name) ?: open_live(store, name, O_CREAT | O_EXCL);
		result = *fd < 0 ? *fd : 0;
	}
	if (!result)
		count_arrival(store, name, *fd, 0);
	pthread_mutex_unlock(&store->lock);
	return result;
}

int rt_store_adopt_live(struct rt_store *store, const struct rt_name *name)
{
	int fd;

	pthread_mutex_lock(&store->lock);
	fd = has_file(store, name, RT_PACKED) ? -EEXIST : open_live(store, name, 0);
	pthread_mutex_unlock(&store->lock);
	return fd;
}

/*
 * The packed file first takes the plain one's name, so that no reader or crash finds both.
 * If @packed has no name of its own, a collector did that much and died.
 */
static int replace_live(struct rt_store *store, const struct rt_name *name,
			const struct rt_part *packed)
{
	int err;

	pthread_mutex_lock(&store->lock);
	err = *packed->name ? move_in(store, name, packed, RT_PLAIN) : 0;
	if (!err)
		err = checked(renameat(store->root, rt_name_file(name, RT_PLAIN), store->root,
				       rt_name_file(name, RT_PACKED)));
	if (!err)
		count_arrival(store, name, packed->fd, 1);
	pthread_mutex_unlock(&store->lock);
	return err ?: sync_folders(store, name);
}

int rt_store_end_live(struct rt_store *store, const struct rt_name *name, int fd, const char *cause)
{
	struct rt_part packed = { .fd = fd };
	int mended, err;

	if (rt_segment_is_packed(fd))
		return replace_live(store, name, &packed);
	mended = rt_segment_mend(fd, cause);
	if (mended == RT_NOT_A_TRACE)
		return rt_store_delete(store, rt_name_file(name, RT_PLAIN)) ?: mended;
	if (mended < 0)
		return mended;
	err = pack(store, fd, &packed) ?: checked(fsync(packed.fd));
	err = err ?: replace_live(store, name, &packed);
	rt_part_close(store, &packed);
	return err ?: mended;
}

int rt_store_delete(struct rt_store *store, const char *path)
{
	int err = checked(unlinkat(store->root, path, 0));
	char *folder = strdupa(path);

	pthread_mutex_lock(&store->lock);
	while (strchr(folder, '/') && !unlinkat(store->root, dirname(folder), AT_REMOVEDIR))
		continue;
	pthread_mutex_unlock(&store->lock);
	return err;
}

struct rt_holding rt_store_total(struct rt_store *store)
{
	struct rt_holding all;

	pthread_mutex_lock(&store->lock);
	all = store->catalog.all;
	pthread_mutex_unlock(&store->lock);
	all.bytes += store->live_bytes;
	return all;
}

struct walk {
	const struct rt_store *store;
	const char *only[RT_LEVELS];
	struct rt_name name;
	rt_visit_fn *visit;
	void *context;
};

static void visit_file(struct walk *walk, int folder, const char *file)
{
	const char *suffix = rt_name_from_file(&walk->name, file);
	struct stat status;

	if (suffix && !fstatat(folder, file, &status, AT_SYMLINK_NOFOLLOW) &&
	    S_ISREG(status.st_mode))
		walk->visit(walk->context, &walk->name, !strcmp(suffix, RT_PLAIN), &status);
}

static void walk_folder(struct walk *walk, int parent, const char *path, int level)
{
	rt_each_entry(entry, folder, open_entries(parent, path)) {
		const char *name = entry->d_name;

		if (walk->store->closing)
			return;
		if (level == RT_LEVELS) {
			visit_file(walk, dirfd(folder), name);
		} else if (*name != '.' &&
			   (!*walk->only[level] || !strcmp(name, walk->only[level]))) {
			snprintf(walk->name.folders[level], NAME_MAX + 1, "%s", name);
			walk_folder(walk, dirfd(folder), name, level + 1);
		}
	}
}

void rt_store_walk(const struct rt_store *store, const char *host, const char *program,
		   rt_visit_fn *visit, void *context)
{
	struct walk walk = {
		.store = store, .only = { host, program, "" }, .visit = visit, .context = context
	};

	walk_folder(&walk, store->root, ".", 0);
}
