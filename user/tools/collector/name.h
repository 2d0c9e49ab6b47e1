/* SPDX-License-Identifier: MIT */
/* A segment's place in the store: HOST/PROGRAM/STREAM/00000001.nettrace.zst. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RT_PLAIN ".nettrace"
#define RT_PACKED ".nettrace.zst"

enum rt_level {
	RT_HOST,
	RT_PROGRAM,
	RT_STREAM,
	RT_LEVELS
};

struct rt_name {
	char folders[RT_LEVELS][NAME_MAX + 1];
	uint64_t number;
};

#define RT_PATH_SIZE (sizeof(struct rt_name) + 64)

/* Makes a folder's name of any bytes: it is no path, no option, not hidden, and safe to print. */
void rt_name_escape(char folder[NAME_MAX + 1], const char *text, size_t size);
/* From the last four parts of a percent-encoded path. */
bool rt_name_from_url(struct rt_name *name, const char *url);
/* Takes a file's name for the number. Returns its suffix, or NULL unless we would call it so. */
const char *rt_name_from_file(struct rt_name *name, const char *file);

/* These texts hold to the end of the enclosing block. */
#define rt_name_file(name, suffix) \
	rt_name_format((char[RT_PATH_SIZE]){ 0 }, name, RT_LEVELS, suffix)
#define rt_name_folder(name, levels) rt_name_format((char[RT_PATH_SIZE]){ 0 }, name, levels, NULL)
const char *rt_name_format(char path[RT_PATH_SIZE], const struct rt_name *name, int levels,
			   const char *suffix);
