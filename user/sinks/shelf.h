/* SPDX-License-Identifier: MIT */
/* The finished files of a series, oldest first, and the deleting of those past its limits. */
#pragma once

#include "user/sinks/fifo.h"

/* Set the limits, and leave the rest zero. */
struct rt_shelf {
	uint64_t keep_count, keep_bytes; /* 0 for any */
	struct rt_fifo files;
	uint64_t bytes;
};

struct rt_survey {
	uint64_t last; /* the highest number of a segment with that stem, or 0 */
	bool in_use;   /* somebody is writing one */
};

/*
 * Looks for the segments of earlier sessions that were given the name @series: those called
 * STEM.NUMBER.nettrace, and those with another stem whose process has ended. Only a file that has
 * the name which its own header gives counts.
 */
struct rt_survey rt_shelf_survey(struct rt_shelf *shelf, const char *stem, const char *series);
void rt_shelf_add(struct rt_shelf *shelf, const char *path);
/* Makes room for a file of @size that is not on the shelf. */
void rt_shelf_trim(struct rt_shelf *shelf, uint64_t size);
void rt_shelf_free(struct rt_shelf *shelf);
