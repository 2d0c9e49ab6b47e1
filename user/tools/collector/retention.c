// SPDX-License-Identifier: MIT
#include "user/tools/collector/retention.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/log.h"
#include "user/base/numbers.h"
#include "user/base/sorted.h"
#include "user/base/system.h"
#include "user/tools/collector/ingest_result.h"
#include "user/tools/collector/live.h"

#define TICK_MS 250
#define REST_FACTOR 100	 /* recounts take a hundredth of the time, unless deleting needs one */
#define MAX_OLDEST 32768 /* files that a recount remembers */
#define FIRST_COUNT_S 3

struct file {
	int64_t time, size;
	char *path;
};

struct retention {
	struct rt_collector *collector;
	struct rt_store *store;
	int64_t began, due;	       /* the last recount, and the next */
	rt_vector(struct file) oldest; /* the very oldest is last */
};

static sem_t counted;

static int newest_first(const void *one, const void *other)
{
	const struct file *a = one, *b = other;

	return RT_ORDER(b->time, a->time) ?: strcmp(b->path, a->path);
}

static void keep_oldest(struct retention *retention, size_t most)
{
	size_t count = rt_count(&retention->oldest), extra = count - MIN(count, most);

	rt_sort(&retention->oldest, newest_first);
	for (size_t i = 0; i < extra; i++)
		free(retention->oldest.items[i].path);
	rt_remove(&retention->oldest, 0, extra);
}

static void remember(struct retention *retention, const char *path, const struct stat *status)
{
	struct file file = { rt_nanoseconds(status->st_mtim), status->st_size, strdup(path) };

	if (file.path && !rt_push(&retention->oldest, file))
		free(file.path);
	if (rt_count(&retention->oldest) == 2 * MAX_OLDEST)
		keep_oldest(retention, MAX_OLDEST);
}

static void count(struct rt_store *store, struct rt_catalog *catalog, const char *path,
		  struct rt_holding more)
{
	pthread_mutex_lock(&store->lock);
	rt_catalog_add(catalog, path, more);
	pthread_mutex_unlock(&store->lock);
}

/* Ends a live segment that nobody writes any more. True if that fails, as on a full disk. */
static bool is_stranded(struct retention *retention, const struct rt_name *name)
{
	int fd = rt_store_adopt_live(retention->store, name);

	if (fd == -EWOULDBLOCK)
		count(retention->store, &retention->store->recount, rt_name_file(name, RT_PLAIN),
		      (struct rt_holding){ .latest = time(NULL) });
	return fd >= 0 && rt_live_end(retention->collector, name, fd, "the collector was stopped");
}

static void recount_file(void *context, const struct rt_name *name, bool live,
			 const struct stat *status)
{
	struct retention *retention = context;
	const struct rt_collector_options *options = &retention->collector->options;
	const char *path = rt_name_file(name, live ? RT_PLAIN : RT_PACKED);
	int64_t arrival = rt_nanoseconds(status->st_mtim);

	if (live ? !is_stranded(retention, name)
		 : arrival >= retention->began && arrival <= (int64_t)rt_time(CLOCK_REALTIME))
		return;
	count(retention->store, &retention->store->recount, path,
	      (struct rt_holding){ 1, status->st_size, status->st_mtime });
	if (options->keep_seconds || options->keep_bytes)
		remember(retention, path, status);
}

/* Counts afresh, as people delete and move files too. */
static void recount(struct retention *retention)
{
	struct rt_store *store = retention->store;
	uint64_t start = rt_time(CLOCK_THREAD_CPUTIME_ID), cost;

	keep_oldest(retention, 0);
	pthread_mutex_lock(&store->lock);
	rt_catalog_free(&store->recount);
	retention->began = rt_time(CLOCK_REALTIME);
	pthread_mutex_unlock(&store->lock);

	rt_store_walk(store, "", "", recount_file, retention);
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
	int64_t limit = retention->collector->options.keep_bytes;

	return limit && rt_store_total(retention->store).bytes > limit;
}

static bool is_too_old(const struct retention *retention, const struct file *file)
{
	int64_t limit = retention->collector->options.keep_seconds;

	return limit && (int64_t)(rt_time(CLOCK_REALTIME) - limit * RT_SECOND) > file->time;
}

static void delete_file(struct retention *retention, const struct file *file)
{
	int err = rt_store_delete(retention->store, file->path);

	if (err && err != -ENOENT) {
		rt_ingest_note(err, file->path);
		return;
	}
	count(retention->store, &retention->store->catalog, file->path,
	      (struct rt_holding){ .segments = -1, .bytes = -file->size });
	retention->collector->deleted_segments += !err;
	retention->collector->deleted_bytes += err ? 0 : file->size;
}

/* Returns whether it got through all that it remembered, so that others may wait behind those. */
static bool delete_oldest(struct retention *retention)
{
	uint64_t before = retention->collector->deleted_segments;

	while (rt_count(&retention->oldest) && !retention->store->closing) {
		struct file *file = rt_last(&retention->oldest);

		if (!is_too_old(retention, file) && !is_too_large(retention))
			return false;
		delete_file(retention, file);
		free(file->path);
		rt_truncate(&retention->oldest, rt_count(&retention->oldest) - 1);
	}
	return retention->collector->deleted_segments > before;
}

static void *run(void *context)
{
	struct rt_collector *collector = context;
	struct retention retention = { .collector = collector, .store = &collector->store };

	recount(&retention);
	sem_post(&counted);
	for (;;) {
		bool behind = delete_oldest(&retention);

		if (rt_collector_stops(collector, behind ? 0 : TICK_MS))
			break;
		if (behind || (int64_t)rt_now() >= retention.due)
			recount(&retention);
	}
	keep_oldest(&retention, 0);
	rt_vector_free(&retention.oldest);
	return NULL;
}

int rt_retention_start(struct rt_collector *collector, pthread_t *thread)
{
	int err;

	sem_init(&counted, 0, 0);
	err = -pthread_create(thread, NULL, run, collector);
	if (err)
		return rt_fail(err, "cannot start a thread: %s", rt_strerror(err));
	sem_timedwait(&counted, &(struct timespec){ .tv_sec = time(NULL) + FIRST_COUNT_S });
	return 0;
}
