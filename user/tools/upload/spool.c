// SPDX-License-Identifier: MIT
#include "user/tools/upload/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "user/base/files.h"
#include "user/base/log.h"
#include "user/base/map.h"
#include "user/base/system.h"
#include "user/session/outputs/path.h"
#include "user/tools/upload/spool_files.h"

#define HEX "0123456789abcdef"

static int choose_folder(struct rt_spool *spool, const char *path)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	size_t room = sizeof(spool->path), length;

	if (path) {
		length = snprintf(spool->path, room, "%s", path);
	} else if (cache && *cache == '/') {
		length = snprintf(spool->path, room, "%s/ringtrace/spool", cache);
	} else {
		const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());

		length = snprintf(spool->path, room, "%s/.cache/ringtrace/spool",
				  user ? user->pw_dir : home ?: "");
	}
	return length < room ? 0 : -ENAMETOOLONG;
}

static int by_age(const void *left, const void *right)
{
	const struct rt_spool_file *a = left, *b = right;

	return RT_ORDER(rt_nanoseconds(a->written), rt_nanoseconds(b->written))
		       ?: strverscmp(a->name, b->name);
}

static bool starts_with(const char *name, const char *start)
{
	return !strncmp(name, start, strlen(start));
}

/* to-DESTINATION-RECORDING.NUMBER.nettrace, then .zst, .refused and .lost as they apply. */
static bool is_segment(const char *name)
{
	int end = 0;

	sscanf(name, "to-%*[" HEX "]-%*[" HEX "].%*[0-9].nettrace%n", &end);
	name += end + (starts_with(name + end, ".zst") ? strlen(".zst") : 0);
	return end && (!*name || !strcmp(name, RT_REFUSED_ENDING) || !strcmp(name, RT_STUB));
}

void rt_spool_list(struct rt_spool *spool, const char *start)
{
	uint64_t began = rt_time(CLOCK_THREAD_CPUTIME_ID);

	rt_truncate(&spool->files, 0);
	rt_dict_free(&spool->passed_over);
	spool->next = 0;
	rt_each_entry(entry, folder, opendir(spool->path)) {
		struct rt_spool_file file;
		struct stat found;

		if (strlen(entry->d_name) >= sizeof(file.name) - strlen(".zst") ||
		    !starts_with(entry->d_name, start) || !is_segment(entry->d_name) ||
		    fstatat(spool->folder, entry->d_name, &found, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(found.st_mode))
			continue;
		file = (struct rt_spool_file){ .size = found.st_size, .written = found.st_mtim };
		memcpy(file.name, entry->d_name, strlen(entry->d_name));
		rt_push(&spool->files, file);
	}
	rt_sort(&spool->files, by_age);
	spool->listing_ns = rt_time(CLOCK_THREAD_CPUTIME_ID) - began;
}

bool rt_spool_is_anothers(const struct rt_spool *spool, const struct rt_spool_file *file)
{
	return !rt_recording_has(&spool->own, file->name) &&
	       !rt_recording_has(&spool->adopted, file->name) &&
	       rt_recording_is_locked(spool->folder, file->name);
}

/* One that ends after we passed over a segment of it must wait for the next list, to keep order. */
static bool take_recording(struct rt_spool *spool, const struct rt_spool_file *file)
{
	size_t length = strcspn(file->name, ".");
	struct rt_recording other;

	spool->sending = rt_recording_has(&spool->own, file->name) ? &spool->own : &spool->adopted;
	if (rt_recording_has(spool->sending, file->name))
		return true;
	if (rt_dict_find(&spool->passed_over, file->name, length) >= 0 ||
	    !rt_recording_open(&other, spool->folder, file->name)) {
		rt_dict_intern(&spool->passed_over, file->name, length);
		return false;
	}
	rt_recording_close(&spool->adopted);
	spool->adopted = other;
	return true;
}

/* The first from @next on whose name begins with @start. Moves @next there. */
static bool open_listed(struct rt_spool *spool, size_t *next, const char *start,
			struct rt_spooled *segment)
{
	for (; spool->files.items && *next < rt_count(&spool->files); ++*next) {
		const struct rt_spool_file *file = &spool->files.items[*next];

		if (starts_with(file->name, start) && !is_refused(file) &&
		    take_recording(spool, file) &&
		    rt_spooled_open(segment, spool->path, file->name))
			return true;
	}
	return false;
}

static bool open_first(struct rt_spool *spool, struct rt_spooled *segment)
{
	return *spool->first && open_listed(spool, &(size_t){ 0 }, spool->first, segment);
}

bool rt_spool_oldest(struct rt_spool *spool, struct rt_spooled *segment)
{
	if (*spool->first ? open_first(spool, segment)
			  : open_listed(spool, &spool->next, spool->prefix, segment))
		return true;
	rt_spool_list(spool, spool->prefix);
	return open_first(spool, segment) ||
	       open_listed(spool, &spool->next, spool->prefix, segment);
}

/* Its name's ending changes if it is packed meanwhile. */
void rt_spool_keep_first(struct rt_spool *spool, const struct rt_spooled *segment)
{
	const char *name = segment ? basename(segment->path) : "";
	const char *ending = strstr(name, "nettrace") ?: name;

	snprintf(spool->first, sizeof(spool->first), "%.*s", (int)(ending - name), name);
}

bool rt_spool_is_kept_first(const struct rt_spool *spool, const struct rt_spooled *segment)
{
	return *spool->first && starts_with(basename(segment->path), spool->first);
}

/* The recordings are found first: one that has ended by then gets no more segments. */
static void delete_finished_recordings(struct rt_spool *spool)
{
	rt_map(bool) ended = { 0 }; /* whether it has a segment */

	rt_each_entry(entry, folder, opendir(spool->path)) {
		const char *name = entry->d_name + 1;

		if (*entry->d_name == '.' &&
		    !fnmatch(RT_RECORDING_FILES, entry->d_name, FNM_EXTMATCH) &&
		    !rt_recording_is_locked(spool->folder, name))
			rt_map_put(&ended, name, strcspn(name, ".") + 1);
	}
	rt_each_entry(entry, folder, ended.dict.count ? opendir(spool->path) : NULL) {
		const char *name = entry->d_name;
		bool *waits = rt_map_find(&ended, name, strcspn(name, ".") + 1);

		if (waits && !*waits)
			*waits = is_segment(name) && !strstr(name, RT_REFUSED_ENDING);
	}
	for (uint32_t i = 0; i < ended.dict.count; i++)
		if (!*rt_map_at(&ended, i))
			rt_recording_delete(spool->folder, rt_dict_key(&ended.dict, i, NULL));
	rt_dict_free(&ended.dict);
}

static bool is_busy(const struct rt_spool *spool, const struct rt_spool_file *file)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", spool->path, file->name);
	return !rt_recording_has(&spool->own, file->name) &&
	       (rt_spool_is_anothers(spool, file) ||
		(!rt_spooled_is_packed(path) && rt_path_in_use(path)));
}

size_t rt_spool_leave(struct rt_spool *spool)
{
	size_t count = 0;

	spool->due = 0;
	rt_spool_poll(spool);
	rt_spool_list(spool, spool->prefix);
	rt_each(file, &spool->files)
		count += !is_refused(file) && !is_busy(spool, file);
	return count;
}

static void begin_recording(struct rt_spool *spool)
{
	char name[sizeof(spool->own.name)];

	do
		snprintf(name, sizeof(name), "%s%lx%08lx", spool->prefix, time(NULL),
			 (unsigned long)(uint32_t)(rt_now() ^ (uint64_t)getpid() << 10));
	while (!rt_recording_open(&spool->own, spool->folder, name));
	rt_recording_keep_names(&spool->own);
}

int rt_spool_open(struct rt_spool *spool, const char *path, uint64_t max_bytes, const char *kind,
		  const char *url)
{
	unsigned long hash = crc32(0, (const uint8_t *)kind, strlen(kind));
	int err;

	*spool = (struct rt_spool){ .folder = -1, .max_bytes = max_bytes };
	snprintf(spool->prefix, sizeof(spool->prefix), "to-%08lx-",
		 crc32(hash, (const uint8_t *)url, strlen(url)));
	err = choose_folder(spool, path) ?: rt_make_path(spool->path, 0700);
	if (!err && (eaccess(spool->path, R_OK | W_OK) ||
		     (spool->folder = open(spool->path, O_DIRECTORY | O_CLOEXEC)) < 0))
		err = -errno;
	if (err)
		return rt_fail(err,
			       "cannot keep uploads in %.500s: %s; name a folder with --spool-dir",
			       spool->path, rt_strerror(err));
	delete_finished_recordings(spool);
	begin_recording(spool);
	return 0;
}

void rt_spool_close(struct rt_spool *spool)
{
	rt_recording_close(&spool->own);
	rt_recording_close(&spool->adopted);
	if (spool->folder >= 0) {
		delete_finished_recordings(spool);
		close(spool->folder);
	}
	rt_vector_free(&spool->files);
	rt_dict_free(&spool->passed_over);
}
