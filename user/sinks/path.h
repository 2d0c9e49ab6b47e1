/* SPDX-License-Identifier: MIT */
/* From what the user named to an open descriptor. Errors are logged. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#define RT_EXTENSION ".nettrace"
#define RT_TIME_SIZE sizeof("19700101T000000Z")

/* Now, as {time} has it. */
void rt_path_time(char text[RT_TIME_SIZE]);
/* The length of @path without that extension. */
size_t rt_path_stem(const char *path);
/* These two only make the name that rt_path_open() would try, and log nothing. */
int rt_path_expand(const char *pattern, bool forked, char path[PATH_MAX]);
int rt_path_add_pid(char path[PATH_MAX]);

/*
 * Expands {pid} and {time} in @pattern and opens the result, which is left in @path. An earlier
 * file there becomes PATH.old. If it is still being written, or we are a @forked child, the name
 * becomes NAME.PID.nettrace. "-" is standard output. Returns the descriptor or -errno.
 */
int rt_path_open(const char *pattern, bool forked, char path[PATH_MAX], bool *is_file);
