/* SPDX-License-Identifier: MIT */
/* How long spans took: percentiles by name, and the slowest. */
#pragma once

#include "user/base/map.h"
#include "user/base/vector.h"
#include "user/trace/model/spans.h"

struct rt_span_row {
	const char *name;
	uint64_t count, total, p50, p99, max;
};

struct rt_span_bucket {
	uint64_t name, count, total, max;
};

/* Zero it, and set @most_slowest. */
struct rt_span_times {
	size_t most_slowest;
	struct rt_spans spans;
	uint64_t count; /* of those that stopped */

	/* Once it is finished. */
	uint64_t unfinished;
	rt_vector(struct rt_span_row) rows; /* by total time */
	rt_vector(struct rt_span) slowest;  /* the slowest first; before then, a priority queue */

	rt_map(struct rt_span_bucket) buckets;
};

/* Takes any event. Returns whether it was a span's start or stop. */
bool rt_span_times_take(struct rt_span_times *times, const struct nt_read_event *event);
/* 0 or -ENOMEM. */
int rt_span_times_finish(struct rt_span_times *times);
void rt_span_times_free(struct rt_span_times *times);
