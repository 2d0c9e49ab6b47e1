/* SPDX-License-Identifier: MIT */
/*
 * A flame graph page is drawn by a process of its own, so that the kernel bounds its memory and
 * lets intake come first. That is this program again: it reads a query, and writes the page.
 */
#pragma once

#include <limits.h>

#include "user/trace/model/profile.h"

#define RT_DRAW_FLAG "--draw-for-collector"
#define RT_LATEST_MINUTES 15

struct rt_query {
	char program[NAME_MAX + 1]; /* as folders are named */
	char host[NAME_MAX + 1];    /* likewise; empty for all */
	int64_t from, to; /* in ns since 1970, or 0; with neither, the latest arrivals are shown */
	enum rt_profile_kind profile;
	uint64_t memory;
	char store[PATH_MAX];
};

/* The process's exit status. A sanitizer or a wrong call gives 1 or 2. */
enum rt_drawing {
	RT_DRAWN = 0,
	RT_DRAWING_FAILED = 1,
	RT_DRAWING_EMPTY = 3,
	RT_DRAWING_TOO_LARGE,
	RT_DRAWING_TOO_SLOW,
};

enum rt_drawing rt_draw(void);
