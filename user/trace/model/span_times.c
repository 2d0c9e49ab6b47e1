// SPDX-License-Identifier: MIT
#include "user/trace/model/span_times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/numbers.h"

/* Times that agree in this many leading bits share a bucket, so they differ by under 0.8 %. */
#define BUCKET_BITS 8

struct bucket {
	uint64_t name, count, total, max;
};

static void add_to_bucket(struct rt_span_times *times, uint32_t name, uint64_t duration)
{
	int shift = MAX(64 - __builtin_clzll(duration | 1) - BUCKET_BITS, 0);
	uint32_t key[] = { name, shift << BUCKET_BITS | duration >> shift };
	struct bucket *bucket;
	int index;

	times->buckets.value_size = sizeof(*bucket);
	index = rt_dict_intern(&times->buckets, key, sizeof(key));
	if (index < 0) {
		times->spans.error = index;
		return;
	}
	bucket = rt_dict_value(&times->buckets, index);
	*bucket = (struct bucket){ name, bucket->count + 1, bucket->total + duration,
				   MAX(bucket->max, duration) };
}

static int slower_first(const void *left, const void *right)
{
	const struct rt_span *a = left, *b = right;

	return RT_ORDER(b->duration, a->duration) ?: RT_ORDER(a->start, b->start);
}

static void keep_slowest(struct rt_span_times *times)
{
	struct rt_span *spans = (struct rt_span *)times->candidates.data;
	size_t count = times->candidates.size / sizeof(*spans);

	if (count)
		qsort(spans, count, sizeof(*spans), slower_first);
	if (count > times->most_slowest)
		times->too_fast = spans[times->most_slowest].duration;
	times->slowest = spans;
	times->slowest_count = MIN(count, times->most_slowest);
	times->candidates.size = times->slowest_count * sizeof(*spans);
}

bool rt_span_times_take(struct rt_span_times *times, const struct nt_read_event *event)
{
	struct rt_span span;
	const struct rt_known_span *known = rt_spans_take(&times->spans, event, &span);

	if (!known || span.edge != RT_SPAN_STOP)
		return known;
	times->count++;
	add_to_bucket(times, known->name, span.duration);
	if (span.duration > times->too_fast || !times->too_fast)
		rt_put(&times->candidates, &span, sizeof(span));
	if (times->candidates.size / sizeof(span) > 2 * times->most_slowest)
		keep_slowest(times);
	return true;
}

static int by_name_and_time(const void *left, const void *right)
{
	const struct bucket *a = left, *b = right;

	return RT_ORDER(a->name, b->name) ?: RT_ORDER(a->max, b->max);
}

static int longer_total_first(const void *left, const void *right)
{
	const struct rt_span_row *a = left, *b = right;

	return RT_ORDER(b->total, a->total) ?: strcmp(a->name, b->name);
}

/* By nearest rank, so it is a time that some span took. */
static uint64_t percentile(const struct bucket *bucket, uint64_t count, unsigned percent)
{
	for (uint64_t rank = (count * percent + 99) / 100; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return bucket->max;
}

/* Returns the next name's first bucket. */
static const struct bucket *add_row(struct rt_span_times *times, const struct bucket *first,
				    const struct bucket *end)
{
	struct rt_span_row *row = &times->rows[times->row_count++];
	const struct bucket *bucket = first;

	for (; bucket < end && bucket->name == first->name; bucket++) {
		row->count += bucket->count;
		row->total += bucket->total;
		row->max = bucket->max;
	}
	row->name = rt_spans_name(&times->spans, first->name);
	row->p50 = percentile(first, row->count, 50);
	row->p99 = percentile(first, row->count, 99);
	return bucket;
}

int rt_span_times_finish(struct rt_span_times *times)
{
	uint32_t count = times->buckets.count;
	struct bucket *buckets = calloc(count + 1, sizeof(*buckets));

	times->rows = calloc(times->spans.names.count + 1, sizeof(*times->rows));
	if (!buckets || !times->rows || times->candidates.failed) {
		free(buckets);
		return -ENOMEM;
	}
	for (uint32_t i = 0; i < count; i++)
		buckets[i] = *(struct bucket *)rt_dict_value(&times->buckets, i);
	qsort(buckets, count, sizeof(*buckets), by_name_and_time);
	for (const struct bucket *at = buckets; at < buckets + count;)
		at = add_row(times, at, buckets + count);
	free(buckets);
	qsort(times->rows, times->row_count, sizeof(*times->rows), longer_total_first);
	keep_slowest(times);
	return times->spans.error;
}

void rt_span_times_free(struct rt_span_times *times)
{
	rt_spans_free(&times->spans);
	rt_dict_free(&times->buckets);
	rt_buffer_free(&times->candidates);
	free(times->rows);
}
