/* SPDX-License-Identifier: MIT */
/* A trace of any length, reduced to what a page holds. */
#pragma once

#include "user/tools/viewer/grid.h"
#include "user/tools/viewer/rank.h"
#include "user/tools/viewer/stacks.h"
#include "user/trace/model/format.h"
#include "user/trace/model/span_times.h"

/* The busiest threads, and kinds of events, have a row each. The others share one more. */
#define RT_PAGE_MAX_ROWS 1000
#define RT_PAGE_SLOWEST_SPANS 200
#define RT_PAGE_MAX_COMMANDS 100

struct rt_digest {
	const struct rt_conversion *conversion;
	struct rt_grid grid; /* its stacks are those of @stacks, and its rows are ranks */
	struct rt_page_stacks stacks;
	struct rt_span_times spans;
	struct rt_dict commands; /* the first distinct command lines, if arguments are asked for */
	struct rt_buffer scratch;
	rt_ranking ranked[RT_GRID_PARTS]; /* by weight: the profile's threads; the trace's kinds */
};

/* Reads the trace to its end. 0 or -errno; free the digest either way. */
int rt_digest_make(struct rt_digest *digest, const struct rt_conversion *conversion);
void rt_digest_free(struct rt_digest *digest);
