// SPDX-License-Identifier: MIT
#include "tests/unit/suite.h"
#include "user/base/pqueue.h"
#include "user/trace/model/spans.h"

#define SUITE "model"

static bool less(const int *a, const int *b)
{
	return *a < *b;
}

/* @counts is the truth: how often each number is in the queue. */
TEST(a_priority_queue_always_gives_its_least)
{
	rt_vector(int) queue = { 0 };
	unsigned seed = 1, counts[100] = { 0 };

	for (int step = 0; step < 20000 || rt_count(&queue); step++) {
		int number = rand_r(&seed) % 100, choice = step < 20000 ? rand_r(&seed) % 4 : 0;
		int least = 0;

		if (choice > 1 || !rt_count(&queue)) {
			ck_assert(rt_pqueue_push(&queue, less, number));
			counts[number]++;
			continue;
		}
		while (!counts[least])
			least++;
		counts[least]--;
		counts[number] += choice;
		ck_assert_int_eq(*queue.items, least);
		if (choice)
			rt_pqueue_replace(&queue, less, number);
		else
			ck_assert(rt_pqueue_pop(&queue, less) == least);
	}
	rt_vector_free(&queue);
}

static struct rt_known_span *take(struct rt_spans *spans, uint64_t id, bool stop,
				  struct rt_span *span)
{
	const struct nt_read_field duration = { "DurationNs", .type = NT_U64 };
	const struct nt_read_schema schema = { "P", stop ? "jobStop" : "jobStart",
					       .opcode = stop ? NT_OPCODE_STOP : NT_OPCODE_START,
					       .payload = { .count = 1, .inner = &duration } };
	const struct nt_read_label trace_id = { "TraceId", .text = "0a" };
	const uint64_t activity[] = { id, id };
	const struct nt_read_labels labels = { (const uint8_t *)activity, .others = &trace_id,
					       .count = 1 };

	return rt_spans_take(spans,
			     &(struct nt_read_event){ .schema = &schema,
						      .thread = &(struct nt_read_thread){ 0 },
						      .labels = &labels,
						      .payload = (const uint8_t *)&id,
						      .size = sizeof(id) },
			     span);
}

/* Enough of them for several sweeps. The odd ones never stop. */
TEST(a_stop_gets_the_fields_that_were_kept_with_its_start)
{
	const uint64_t count = 50000;
	struct rt_spans spans = { 0 };
	struct rt_span span;

	for (uint64_t id = 1; id <= count; id++)
		ck_assert(rt_spans_keep(&spans, take(&spans, id, false, &span), &id, sizeof(id)));
	for (uint64_t id = 2; id <= count; id += 2) {
		ck_assert(take(&spans, id, true, &span));
		ck_assert_mem_eq(span.fields->bytes, &id, sizeof(id));
		ck_assert(take(&spans, count + id, true, &span) && !span.fields);
	}
	ck_assert_uint_eq(spans.field_bytes, count / 2 * sizeof(count));
	ck_assert_uint_eq(spans.unstarted, count / 2);
	rt_spans_free(&spans);
	ck_assert_uint_eq(spans.forgotten, count / 2);
	ck_assert_uint_eq(spans.field_bytes, 0);
}
