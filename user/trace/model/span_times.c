// SPDX-License-Identifier: MIT
#include "user/trace/model/span_times.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/numbers.h"
#include "user/base/pqueue.h"

/* Times that agree in this many leading bits share a bucket, so they differ by under 0.8 %. */
#define BUCKET_BITS 8

static void add_to_bucket(struct rt_span_times *times, uint32_t name, uint64_t duration)
{
	int shift = MAX(64 - __builtin_clzll(duration | 1) - BUCKET_BITS, 0);
	uint32_t key[] = { name, shift << BUCKET_BITS | duration >> shift };
	struct rt_span_bucket *bucket = rt_map_put(&times->buckets, key, sizeof(key));

	if (!bucket)
		times->spans.error = -ENOMEM;
	else
		*bucket =
			(struct rt_span_bucket){ name, bucket->count + 1, bucket->total + duration,
						 MAX(bucket->max, duration) };
}

static int slower_first(const void *left, const void *right)
{
	const struct rt_span *a = left, *b = right;

	return RT_ORDER(b->duration, a->duration) ?: RT_ORDER(a->start, b->start);
}

static bool faster(const struct rt_span *a, const struct rt_span *b)
{
	return slower_first(a, b) > 0;
}

bool rt_span_times_take(struct rt_span_times *times, const struct nt_read_event *event)
{
	struct rt_span span;
	const struct rt_known_span *known = rt_spans_take(&times->spans, event, &span);

	if (!known || span.edge != RT_SPAN_STOP)
		return known;
	times->count++;
	add_to_bucket(times, known->name, span.duration);
	if (rt_count(&times->slowest) < times->most_slowest)
		rt_pqueue_push(&times->slowest, faster, span);
	else if (times->most_slowest && faster(times->slowest.items, &span))
		rt_pqueue_replace(&times->slowest, faster, span);
	return true;
}

static int by_name_and_time(const void *left, const void *right)
{
	const struct rt_span_bucket *a = left, *b = right;

	return RT_ORDER(a->name, b->name) ?: RT_ORDER(a->max, b->max);
}

static int longer_total_first(const void *left, const void *right)
{
	const struct rt_span_row *a = left, *b = right;

	return RT_ORDER(b->total, a->total) ?: strcmp(a->name, b->name);
}

/* By nearest rank, so it is a time that some span took. */
static uint64_t percentile(const struct rt_span_bucket *bucket, uint64_t count, unsigned percent)
{
	for (uint64_t rank = (count * percent + 99) / 100; rank > bucket->count; bucket++)
		rank -= bucket->count;
	return bucket->max;
}

/* Returns the next name's first bucket. An empty one ends them all. */
static const struct rt_span_bucket *add_row(struct rt_span_times *times,
					    const struct rt_span_bucket *first)
{
	struct rt_span_row row = { .name = rt_spans_name(&times->spans, first->name) };
	const struct rt_span_bucket *bucket = first;

	for (; bucket->count && bucket->name == first->name; bucket++) {
		row.count += bucket->count;
		row.total += bucket->total;
		row.max = bucket->max;
	}
	row.p50 = percentile(first, row.count, 50);
	row.p99 = percentile(first, row.count, 99);
	rt_push(&times->rows, row);
	return bucket;
}

int rt_span_times_finish(struct rt_span_times *times)
{
	struct rt_span_bucket *buckets = rt_map_sorted(&times->buckets, by_name_and_time);

	if (!buckets)
		return -ENOMEM;
	for (const struct rt_span_bucket *at = buckets; at->count;)
		at = add_row(times, at);
	free(buckets);
	rt_sort(&times->rows, longer_total_first);
	rt_sort(&times->slowest, slower_first);
	times->unfinished = times->spans.running + times->spans.forgotten;
	return times->rows.bytes.failed || times->slowest.bytes.failed ? -ENOMEM
								       : times->spans.error;
}

void rt_span_times_free(struct rt_span_times *times)
{
	rt_spans_free(&times->spans);
	rt_dict_free(&times->buckets.dict);
	rt_vector_free(&times->slowest);
	rt_vector_free(&times->rows);
}
