// SPDX-License-Identifier: MIT
#include "user/tools/collector/retention.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/numbers.h"
#include "user/base/system.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/live.h"

#define TICK_MS 250
#define REST_FACTOR 100	 /* surveys take a hundredth of the time, unless deleting needs one */
#define MAX_OLDEST 32768 /* files that a survey remembers */
#define FIRST_COUNT_S 3

struct file {
	int64_t time, size;
	char *path;
};

struct retention {
	struct rt_collector *collector;
	struct rt_store *store;
	int64_t began, due;	 /* the last survey, and the next */
	struct rt_buffer oldest; /* of struct file; the very oldest is last */
	bool more;		 /* the survey saw files that it did not remember */
};

static sem_t counted;

static int newest_first(const void *one, const void *other)
{
	const struct file *a = one, *b = other;

	return RT_ORDER(b->time, a->time) ?: strcmp(b->path, a->path);
}

static void keep_oldest(struct retention *retention, size_t most)
{
	struct file *files = (struct file *)retention->oldest.data;
	size_t count = retention->oldest.size / sizeof(*files), extra = count - MIN(count, most);

	if (!count)
		return;
	qsort(files, count, sizeof(*files), newest_first);
	for (size_t i = 0; i < extra; i++)
		free(files[i].path);
	retention->oldest.size -= extra * sizeof(*files);
	memmove(files, files + extra, retention->oldest.size);
	retention->more |= extra > 0;
}

static void remember(struct retention *retention, const char *path, const struct stat *status)
{
	char *copy = strdup(path);
	struct file *file = copy ? rt_buffer_extend(&retention->oldest, sizeof(*file)) : NULL;

	if (file)
		*file = (struct file){ rt_nanoseconds(status->st_mtim), status->st_size, copy };
	else
		free(copy);
	if (retention->oldest.size == sizeof(*file) * MAX_OLDEST * 2)
		keep_oldest(retention, MAX_OLDEST);
}

static void count(struct rt_store *store, struct rt_catalog *catalog, const struct rt_name *name,
		  struct rt_holding more)
{
	pthread_mutex_lock(&store->lock);
	rt_catalog_add(catalog, name, more);
	pthread_mutex_unlock(&store->lock);
}

/* Returns whether a live segment's file stays as it is, for lack of room, with nobody writing. */
static bool is_stranded(struct retention *retention, const struct rt_name *name)
{
	int fd = rt_store_adopt_live(retention->store, name);

	if (fd == -EWOULDBLOCK)
		count(retention->store, &retention->store->recount, name,
		      (struct rt_holding){ .latest = time(NULL) });
	return fd >= 0 && rt_live_end(retention->collector, name, fd, "the collector was stopped");
}

static void survey_file(void *context, const struct rt_name *name, bool live,
			const struct stat *status)
{
	struct retention *retention = context;
	const struct rt_collector_options *options = &retention->collector->options;
	int64_t arrival = rt_nanoseconds(status->st_mtim);

	if (live ? !is_stranded(retention, name)
		 : arrival >= retention->began && arrival <= (int64_t)rt_time(CLOCK_REALTIME))
		return;
	count(retention->store, &retention->store->recount, name,
	      (struct rt_holding){ 1, status->st_size, status->st_mtime });
	if (options->keep_seconds || options->keep_bytes)
		remember(retention, rt_name_file(name, live ? RT_PLAIN : RT_PACKED), status);
}

/* Counts afresh, as people delete and move files too. */
static void survey(struct retention *retention)
{
	struct rt_store *store = retention->store;
	uint64_t start = rt_time(CLOCK_THREAD_CPUTIME_ID), cost;

	keep_oldest(retention, 0);
	retention->more = false;
	pthread_mutex_lock(&store->lock);
	rt_catalog_free(&store->recount);
	retention->began = rt_time(CLOCK_REALTIME);
	pthread_mutex_unlock(&store->lock);

	rt_store_walk(store, "", "", survey_file, retention);
	keep_oldest(retention, MAX_OLDEST);

	pthread_mutex_lock(&store->lock);
	rt_catalog_free(&store->catalog);
	store->catalog = store->recount;
	store->recount = (struct rt_catalog){ 0 };
	pthread_mutex_unlock(&store->lock);
	cost = rt_time(CLOCK_THREAD_CPUTIME_ID) - start;
	retention->due = rt_now() + MAX(cost * REST_FACTOR, RT_SECOND);
}

static bool is_too_large(const struct retention *retention)
{
	int64_t limit = retention->collector->options.keep_bytes, bytes;

	pthread_mutex_lock(&retention->store->lock);
	bytes = retention->store->catalog.all.bytes + retention->store->live_bytes;
	pthread_mutex_unlock(&retention->store->lock);
	return limit && bytes > limit;
}

static bool is_too_old(const struct retention *retention, const struct file *file)
{
	int64_t limit = retention->collector->options.keep_seconds;

	return limit && (int64_t)(rt_time(CLOCK_REALTIME) - limit * RT_SECOND) > file->time;
}

static void delete_file(struct retention *retention, const struct file *file)
{
	struct rt_name name;
	const char *suffix = rt_name_from_path(&name, file->path);
	int err = rt_store_delete(retention->store, &name, suffix);

	if (err && err != -ENOENT) {
		rt_rule(err, file->path);
		return;
	}
	count(retention->store, &retention->store->catalog, &name,
	      (struct rt_holding){ .segments = -1, .bytes = -file->size });
	retention->collector->deleted_segments += !err;
	retention->collector->deleted_bytes += err ? 0 : file->size;
}

/* Returns whether it got through all that it remembered, and others wait behind those. */
static bool delete_oldest(struct retention *retention)
{
	struct rt_buffer *oldest = &retention->oldest;
	uint64_t before = retention->collector->deleted_segments;

	while (oldest->size && !retention->store->closing) {
		struct file *file = (struct file *)(oldest->data + oldest->size) - 1;

		if (!is_too_old(retention, file) && !is_too_large(retention))
			return false;
		delete_file(retention, file);
		free(file->path);
		oldest->size -= sizeof(*file);
	}
	return retention->collector->deleted_segments > before &&
	       (retention->more || is_too_large(retention));
}

static void *look_after(void *context)
{
	struct rt_collector *collector = context;
	struct retention retention = { .collector = collector, .store = &collector->store };

	survey(&retention);
	sem_post(&counted);
	for (;;) {
		bool behind = delete_oldest(&retention);

		if (rt_collector_stops(collector, behind ? 0 : TICK_MS))
			break;
		if (behind || (int64_t)rt_now() >= retention.due)
			survey(&retention);
	}
	keep_oldest(&retention, 0);
	rt_buffer_free(&retention.oldest);
	return NULL;
}

int rt_retention_start(struct rt_collector *collector, pthread_t *thread)
{
	int err;

	sem_init(&counted, 0, 0);
	err = -pthread_create(thread, NULL, look_after, collector);
	if (err)
		return rt_fail(err, "cannot start a thread: %s", rt_strerror(err));
	sem_timedwait(&counted, &(struct timespec){ .tv_sec = time(NULL) + FIRST_COUNT_S });
	return 0;
}
