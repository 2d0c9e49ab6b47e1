// SPDX-License-Identifier: MIT
#include "user/trace/model/segments.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static int by_place(const void *left, const void *right)
{
	const struct rt_input *a = *(struct rt_input *const *)left;
	const struct rt_input *b = *(struct rt_input *const *)right;

	return strcmp(a->segment.stream, b->segment.stream) ?: RT_ORDER(a->segment.number, b->segment.number) ?: RT_ORDER(a->index, b->index);
}

struct totals {
	bool known;
	uint64_t events, lost;
};

/* By a reading of its own, as the trace's may skip blocks. A pipe cannot be read again. */
static struct totals count_events(const struct rt_input *input)
{
	struct rt_input *again = NULL;
	struct totals totals = { .known = input->size && !input->piped &&
					  !rt_input_again(input, &again) && rt_input_open(again) };

	while (totals.known && nt_reader_next(again->reader))
		totals.events++;
	if (totals.known)
		totals.lost = nt_reader_status(again->reader)->lost;
	rt_input_free(again);
	return totals;
}

/* A cut segment may lie beside its recovered copy. Returns the one to read. */
static struct rt_input *choose(struct rt_input *first, struct rt_input *second)
{
	bool swap = first->size != second->size &&
		    count_events(second).events > count_events(first).events;

	(swap ? first : second)->segment.repeated = true;
	return swap ? second : first;
}

/* Snapshots overlap, and what lies between two of them has only aged out. */
static void link_to(struct rt_input *input, struct rt_input *previous)
{
	uint64_t until = previous ? nt_header_number(&previous->header, NT_KEY_UNTIL) : 0;

	if (!rt_input_key(input, NT_KEY_UNTIL)) {
		input->segment.first = !previous;
		input->segment.orphaned =
			!previous &&
			!strcmp(rt_input_key(input, NT_KEY_EARLIER) ?: "", NT_EARLIER_ABSENT);
		if (previous)
			previous->segment.next = input;
	} else if (previous && until > input->header.start + 1 && until < INT64_MAX) {
		/* Events on both sides of a boundary can have its time; only @input has both. */
		input->range.from = (int64_t)(until - input->header.start);
		previous->range.to = (int64_t)(until - 1 - previous->header.start);
		previous->segment.overlapped = true;
	}
}

bool rt_segments_link(struct rt_trace *trace)
{
	struct rt_input **inputs = calloc(trace->input_count + 1, sizeof(struct rt_input *));
	struct rt_input *last = NULL;
	size_t count = 0;

	if (!inputs)
		return false;
	for (size_t i = 0; i < trace->input_count; i++) {
		struct rt_input *input = trace->inputs[i];

		input->segment.stream = rt_input_key(input, "ringtrace.Stream");
		input->segment.number = nt_header_number(&input->header, "ringtrace.Segment");
		input->segment.before = nt_header_number(&input->header, "ringtrace.Before");
		if (input->segment.stream && input->segment.number)
			inputs[count++] = input;
	}
	qsort(inputs, count, sizeof(struct rt_input *), by_place);
	for (size_t i = 0; i < count; i++) {
		struct rt_input *input = inputs[i];

		while (i + 1 < count && input->segment.number == inputs[i + 1]->segment.number &&
		       !strcmp(input->segment.stream, inputs[i + 1]->segment.stream))
			input = choose(input, inputs[++i]);
		link_to(input,
			last && !strcmp(last->segment.stream, input->segment.stream) ? last : NULL);
		last = input;
	}
	free(inputs);
	return true;
}

static uint64_t take_gap_after(const struct rt_trace *trace, struct rt_input *input)
{
	const struct rt_input *next = input->segment.next;
	struct totals totals;
	uint64_t due;

	/* The gap is outside the filter's range if this was not read to its end. */
	if (!next || input->status.ending == NT_READING || rt_trace_range(trace, next).from >= 0)
		return 0;
	input->segment.next = NULL;
	input->segment.missing = next->segment.number - input->segment.number - 1;
	if (!input->segment.missing && input->status.ending == NT_COMPLETE)
		return 0;
	due = next->segment.before - MIN(next->segment.before, input->segment.before);
	totals = count_events(input);
	if (totals.known || input->status.ending == NT_REFUSED)
		input->segment.missing_events = due - MIN(due, totals.events + totals.lost);
	return input->segment.missing_events;
}

static uint64_t take_gap_before(const struct rt_trace *trace, struct rt_input *input)
{
	struct rt_input_segment *segment = &input->segment;
	struct nt_range range = rt_trace_range(trace, input);

	if (!segment->orphaned || segment->lost_before || range.from >= 0 || range.to < 0)
		return 0;
	return segment->lost_before = segment->before;
}

uint64_t rt_segments_take_gap(const struct rt_trace *trace, struct rt_input *input)
{
	return take_gap_before(trace, input) + take_gap_after(trace, input);
}

struct rt_segments rt_segments_sum(const struct rt_trace *trace)
{
	struct rt_segments sum = { 0 };

	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input_segment *segment = &trace->inputs[i]->segment;

		sum.repeated += segment->repeated;
		sum.missing += segment->missing;
		sum.missing_events += segment->missing_events + segment->lost_before;
		if (segment->lost_before) {
			sum.missing += segment->number - 1;
		} else if (segment->first) {
			sum.earlier += segment->number - 1;
			sum.earlier_events += segment->before;
		}
	}
	return sum;
}
