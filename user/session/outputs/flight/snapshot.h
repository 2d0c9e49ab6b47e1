/* SPDX-License-Identifier: MIT */
/* A window as it stood at a boundary, and the files that snapshots are saved in. */
#pragma once

#include <limits.h>
#include <pthread.h>

#include "user/session/outputs/flight/window.h"
#include "user/session/outputs/retention.h"

struct rt_snapshot {
	struct rt_buffer head; /* the preamble */
	rt_pieces pieces;
	uint64_t size;	     /* of the whole trace; 0 if memory ran out */
	char path[PATH_MAX]; /* where it is to be saved; empty if it is to be sent */
};

/* At a boundary, once @snapshot->path is set. @series is the name that was asked for. */
void rt_snapshot_take(struct rt_snapshot *snapshot, const struct rt_window *window,
		      const struct rt_feed *feed, uint64_t number, const char *series);
/* Gives @put all its bytes, until that returns an error. To @redact them changes its size. */
int rt_snapshot_write(const struct rt_snapshot *snapshot, bool redact,
		      int (*put)(void *context, const uint8_t *data, size_t size), void *context);
void rt_snapshot_free(struct rt_snapshot *snapshot);

/* snapshot_files.c: NAME.nettrace, then NAME.0002.nettrace and so on. No file is ever replaced. */

struct rt_snapshot_files {
	const struct rt_output_config *config; /* a spool numbers the first snapshot too */
	bool forked;
	pthread_mutex_t lock; /* for these two */
	uint64_t number;      /* of the last name that was given out */
	struct rt_retention retention;
};

/* Set @config and @forked first. Errors are logged. */
int rt_snapshot_files_open(struct rt_snapshot_files *files);
void rt_snapshot_files_name(struct rt_snapshot_files *files, char path[PATH_MAX]);
/* The file appears whole. If its name was taken meanwhile, @snapshot->path becomes another. */
int rt_snapshot_files_save(struct rt_snapshot_files *files, struct rt_snapshot *snapshot);
