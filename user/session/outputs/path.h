/* SPDX-License-Identifier: MIT */
/* From what the user named to an open descriptor. Errors are logged. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define RT_EXTENSION ".nettrace"
#define RT_PACKED_ENDING ".zst"
#define RT_TIME_SIZE sizeof("19700101T000000Z")

/* For a finisher: the process that names are made for, if it is not this one. */
extern pid_t rt_path_pid;

/* Now, as {time} has it. */
void rt_path_time(char text[RT_TIME_SIZE]);
/* Whether an output of this name is compressed. */
bool rt_path_is_packed(const char *name);
/* What the numbered files of that name end with. */
const char *rt_path_extension(const char *name);
/* The length of @path without those two endings. */
size_t rt_path_stem(const char *path);
/* STEM.NUMBER.nettrace, compressed if the output @name is. 0 or -ENAMETOOLONG. */
int rt_path_number(char path[PATH_MAX], const char *stem, uint64_t number, const char *name);
/* The name of the segment that is @step numbers on from @path. False if that has no number. */
bool rt_path_step(const char *path, int step, char other[PATH_MAX]);
/* These two only make the name that rt_path_open() would try, and log nothing. */
int rt_path_expand(const char *pattern, bool forked, char path[PATH_MAX]);
int rt_path_add_pid(char path[PATH_MAX]);

/* What a file holds, by its first bytes. A trace may replace only the first two. */
enum rt_content {
	RT_NOTHING,
	RT_TRACE,
	RT_PROGRAM,
	RT_OTHER
};

enum rt_content rt_path_content(const char *path);
/* What to do about a trace that cannot be opened or written. */
const char *rt_path_remedy(int err);
/* A session keeps a lock on the file that it writes. */
bool rt_path_in_use(const char *path);

/*
 * Expands {pid} and {time} in @pattern and opens the result, which is left in @path. An earlier
 * trace there becomes PATH.old, and any other file in either place is an error. If it is still
 * being written, or we are a @forked child, the name becomes NAME.PID.nettrace. "-" is standard
 * output. Returns the descriptor or -errno.
 */
int rt_path_open(const char *pattern, bool forked, char path[PATH_MAX], bool *is_file);
