/* SPDX-License-Identifier: MIT */
/*
 * The folder in which segments wait for their upload. Any number of recorders may share it. A
 * segment's name says where it is going, so once its recorder has ended, the next one with
 * that output sends it on.
 */
#pragma once

#include "user/base/vector.h"
#include "user/tools/upload/recording.h"
#include "user/tools/upload/spooled.h"

struct rt_spool_file {
	char name[80];
	off_t size;
	struct timespec written;
};

/* One destination's view. */
struct rt_spool {
	char path[PATH_MAX - NAME_MAX];
	int folder;
	uint64_t max_bytes;
	char prefix[24];		       /* of the destination's segments */
	rt_vector(struct rt_spool_file) files; /* as last listed, oldest first */
	size_t next;			       /* among them */
	uint64_t listing_ns;		       /* the CPU time that this took */
	struct rt_dict passed_over;	       /* others' recordings among them, by name */
	char first[80]; /* how the name of the segment that goes first starts, or empty */
	struct rt_recording own, adopted;
	struct rt_recording *sending; /* one of those: that of the segment last opened */
	uint64_t due;		      /* when it is next polled */
	uint64_t dropped_events;
};

/*
 * Makes the folder; NULL means one in the user's cache. @kind and @url name the destination.
 * Errors are logged.
 */
int rt_spool_open(struct rt_spool *spool, const char *path, uint64_t max_bytes, const char *kind,
		  const char *url);
void rt_spool_close(struct rt_spool *spool);

/* If it is time: packs the finished segments, then drops the oldest until the rest fit. */
void rt_spool_poll(struct rt_spool *spool);
/* Opens the destination's oldest segment. False if none waits. */
bool rt_spool_oldest(struct rt_spool *spool, struct rt_spooled *segment);
/* Makes that return @segment while it is there, even if older ones turn up. NULL ends this. */
void rt_spool_keep_first(struct rt_spool *spool, const struct rt_spooled *segment);
bool rt_spool_is_kept_first(const struct rt_spool *spool, const struct rt_spooled *segment);
/* Keeps a segment that its server refused, until its room is needed. Returns its events. */
uint64_t rt_spool_set_aside(struct rt_spool *spool, struct rt_spooled *segment, bool with_stub);
/* Polls a last time. Returns how many segments wait, but for those that another recorder has. */
size_t rt_spool_leave(struct rt_spool *spool);
