// SPDX-License-Identifier: MIT
/* A target of rotated files: NAME.0001.nettrace and so on, each locked while it is written. */
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/system.h"
#include "user/protocol/options/options.h"
#include "user/session/outputs/path.h"
#include "user/session/outputs/private_file.h"
#include "user/session/outputs/retention.h"
#include "user/session/outputs/scan.h"
#include "user/session/outputs/sink.h"

#define RETRY (500 * RT_MS)
/* At the end, for whoever has taken the latest file to free it or its room. */
#define LAST_TRIES 100
#define LAST_TRY_US 20000

struct series {
	struct rt_sink sink;
	char stem[PATH_MAX];
	char latest[PATH_MAX]; /* the newest finished file */
	uint64_t rotate_bytes; /* the sink's, while no other process shares --keep */
	bool spooled, forked;
	bool failing;	 /* and has said so */
	uint64_t number; /* of the newest file, which goes on from those of earlier sessions */
	struct rt_retention retention;
};

/* Whoever finds it unlocked and not empty knows that it is finished. */
static int create_next(struct series *series)
{
	char *path = series->sink.path;

	for (;; series->number++) {
		int fd;

		if (rt_path_number(path, series->stem, series->number + 1, series->sink.series))
			return -ENAMETOOLONG;
		fd = rt_create_private(path, !series->spooled);
		if (fd >= 0)
			flock(fd, LOCK_EX);
		if (fd != -EEXIST)
			return fd;
	}
}

static void note_failure(struct series *series, int err, bool stored)
{
	struct rt_sink *sink = &series->sink;

	if (!series->failing)
		rt_log(RINGTRACE_ERROR, "cannot write %.500s: %s; %s%s", sink->path,
		       rt_strerror(err), rt_path_remedy(err),
		       *series->latest ? ". What is lost meanwhile is counted" : "");
	series->failing = true;
	sink->trouble = err;
	sink->retry = rt_now() + RETRY;
	/* The end of a session does not wait for room on the disk. */
	if (sink->output.feed->ended && !stored)
		rt_sink_fail(sink, err);
}

static void fit_share(struct series *series)
{
	series->sink.rotate_bytes =
		MIN(series->rotate_bytes,
		    MAX(rt_retention_share(&series->retention), RT_MIN_SEGMENT_BYTES));
}

static bool open_next(struct rt_sink *sink, uint64_t ns)
{
	struct series *series = (struct series *)sink;
	int fd;

	(void)ns;
	if (!sink->output.feed->ended && rt_now() < sink->retry)
		return false;
	/*
	 * A file that is kept stays until its successor has something. A forked child has, and may
	 * die before it gets another chance to delete.
	 */
	rt_retention_begin(&series->retention,
			   *series->latest ? series->retention.keep_count > 1 : series->forked);
	fit_share(series);
	fd = create_next(series);
	if (fd < 0) {
		note_failure(series, fd, false);
		return false;
	}
	rt_queue_attach(&sink->queue, fd, sink->output.feed->exposed);
	return true;
}

static void poll_series(struct rt_sink *sink, uint64_t ns)
{
	struct series *series = (struct series *)sink;
	const struct rt_queue *queue = &sink->queue;
	uint64_t coming = queue->offset + queue->queued - queue->written;

	(void)ns;
	if (sink->outlet != RT_OUTLET_WRITING)
		return;
	if (queue->offset <= sink->head.size)
		rt_retention_wait(&series->retention, sink->path);
	else
		rt_retention_grow(&series->retention, sink->path, queue->offset,
				  MIN(coming, MAX(sink->rotate_bytes, queue->offset)));
	fit_share(series);
}

static void finish(struct rt_sink *sink, bool stored)
{
	struct series *series = (struct series *)sink;
	int err = sink->queue.error, closing;

	if (stored) {
		rt_retention_add(&series->retention, sink->path);
		memcpy(series->latest, sink->path, PATH_MAX);
		series->number++;
	} else {
		unlink(sink->path);
	}
	closing = rt_queue_detach(&sink->queue);
	if (err || closing)
		note_failure(series, err ?: closing, stored);
	else if (series->failing)
		rt_log(RINGTRACE_INFO, "writing works again: %.500s is whole", sink->path);
	series->failing = err || closing;
}

/* A finished file is anybody's to take: an uploader locks it, and then deletes it. */
static bool amend_latest(struct series *series)
{
	int fd = open(series->latest, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
	bool ours = fd >= 0 && !flock(fd, LOCK_EX | LOCK_NB) && !access(series->latest, F_OK);

	if (ours)
		rt_sink_amend(&series->sink, fd);
	if (fd >= 0)
		close(fd);
	return ours;
}

/* False if it is worth another try. */
static bool add_postscript(struct series *series)
{
	int fd = create_next(series);
	bool written;

	if (fd < 0)
		return fd != -ENOSPC && fd != -EDQUOT;
	written = rt_sink_write_postscript(&series->sink, fd);
	if (written)
		memcpy(series->latest, series->sink.path, PATH_MAX);
	else
		unlink(series->sink.path);
	close(fd);
	return written;
}

static void tell_last_loss(struct series *series)
{
	for (int try = 0; try < LAST_TRIES && !amend_latest(series) && !add_postscript(series);
	     try++)
		usleep(LAST_TRY_US);
}

static void close_series(struct rt_sink *sink)
{
	struct series *series = (struct series *)sink;

	if (sink->output.error && *series->latest)
		tell_last_loss(series);
	rt_queue_detach(&sink->queue);
	rt_retention_close(&series->retention);
	if (*series->latest)
		memcpy(sink->path, series->latest, PATH_MAX);
}

static const struct rt_target_ops ops = { open_next, finish, poll_series, close_series };

/*
 * As with one file, a newcomer stays out of the way of a session that is still writing. A forked
 * child's name has its pid, so it need not read a folder that holds thousands of its siblings'.
 */
static int find_stem(struct series *series, const struct rt_output_config *config)
{
	int err = rt_path_expand(config->name, series->forked, series->stem);

	for (int try = 0; !err; try++) {
		struct rt_numbering earlier = { 0 };

		series->stem[rt_path_stem(series->stem)] = '\0';
		if (!series->forked)
			earlier = rt_scan_numbers(series->stem, config->name);
		series->number = earlier.last;
		if (!earlier.in_use || try == 2) {
			rt_retention_open(&series->retention, series->stem, config);
			return 0;
		}
		err = rt_path_add_pid(series->stem);
	}
	return rt_fail(err, "cannot write %.500s: %s; choose another path", config->name,
		       rt_strerror(err));
}

static int check_place(const char *path)
{
	struct stat found;

	if (stat(path, &found) || S_ISREG(found.st_mode))
		return 0;
	return rt_fail(S_ISDIR(found.st_mode) ? -EISDIR : -EINVAL,
		       "cannot rotate %.500s, which is no file; name a file%s", path,
		       S_ISDIR(found.st_mode) ? " in that folder" : "");
}

int rt_series_open(struct rt_sink **out, const struct rt_feed *feed,
		   const struct rt_output_config *config, bool forked)
{
	struct series *series = rt_sink_new(sizeof(*series), &ops, feed, RT_QUEUE_CAPACITY);
	struct rt_sink *sink = *out = (struct rt_sink *)series;

	if (!series)
		return -ENOMEM;
	series->spooled = config->spooled;
	series->forked = forked;
	sink->redacts = config->spooled && !config->arguments;
	sink->series = basename(config->name);
	sink->queue.seekable = true;
	sink->rotate_ns = config->rotate_ms * RT_MS;
	/* One segment must not outgrow the limit on all. */
	series->rotate_bytes = config->rotate_bytes;
	if (config->keep_bytes &&
	    (!config->rotate_bytes || config->rotate_bytes > config->keep_bytes))
		series->rotate_bytes = MAX(config->keep_bytes / 2, RT_MIN_SEGMENT_BYTES);
	sink->rotate_bytes = series->rotate_bytes;
	return check_place(config->name) ?: rt_sink_pack_as(sink, config->name) ?: find_stem(series, config);
}
