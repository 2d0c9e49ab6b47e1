/* SPDX-License-Identifier: MIT */
/*
 * Finds the files of a series in their folder. Only one that has the name which its own header
 * records counts, so a copy, or a file that was renamed, is nobody's.
 *
 * Reading every header of a large folder would hold a flusher up for as many disk reads. So once
 * many numbered files of one stem have all been the series', or all not, the rest are taken to be
 * the same. Nothing is deleted on that alone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct rt_scanned {
	const char *name;
	struct stat status;
	bool in_use;
	bool unread; /* it is only taken to belong */
};

/*
 * Visits the files called @stem.NUMBER.nettrace, and those beside them whose session was given the
 * name @series. They are all compressed if that is, and otherwise none.
 */
void rt_scan(const char *stem, const char *series,
	     void (*visit)(void *context, const struct rt_scanned *file), void *context);

/* For an unread file: whether it does belong, and nobody is writing it. */
bool rt_scan_confirm(const char *stem, const char *series, const char *path);

struct rt_numbering {
	uint64_t last; /* the highest number with that stem, or 0 */
	bool in_use;   /* somebody is writing that one */
};

/* It opens only the newest file. */
struct rt_numbering rt_scan_numbers(const char *stem, const char *series);
