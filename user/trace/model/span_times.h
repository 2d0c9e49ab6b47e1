/* SPDX-License-Identifier: MIT */
/* How long spans took: percentiles by name, and the slowest. */
#pragma once

#include "user/trace/model/spans.h"

struct rt_span_row {
	const char *name;
	uint64_t count, total, p50, p99, max;
};

/* Zero it, and set @most_slowest. */
struct rt_span_times {
	size_t most_slowest;
	struct rt_spans spans;
	uint64_t count; /* of those that stopped */

	/* Once it is finished. */
	struct rt_span_row *rows; /* by total time */
	size_t row_count;
	const struct rt_span *slowest; /* the slowest first */
	size_t slowest_count;

	struct rt_dict buckets;
	struct rt_buffer candidates;
	uint64_t too_fast; /* to be a candidate */
};

/* Takes any event. Returns whether it was a span's start or stop. */
bool rt_span_times_take(struct rt_span_times *times, const struct nt_read_event *event);
/* 0 or -ENOMEM. */
int rt_span_times_finish(struct rt_span_times *times);
void rt_span_times_free(struct rt_span_times *times);

static inline uint64_t rt_span_times_unfinished(const struct rt_span_times *times)
{
	return times->spans.running + times->spans.forgotten;
}
