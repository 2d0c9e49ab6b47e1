// SPDX-License-Identifier: MIT
#include "user/trace/model/span_filter.h"

#include <errno.h>
#include <stdlib.h>

#include "user/base/strview.h"
#include "user/trace/model/spans.h"

#define MAX_UNSTARTED_DEPTH 64

/* The second pass's notes. */
enum outcome {
	UNDECIDED, /* it has no start, and counts as its parent does */
	REFUSED,
	TAKEN,
};

struct rt_span_filter {
	struct rt_spans ahead; /* the first pass's; a note is the start's number, from 1 */
	struct rt_spans spans;
	rt_vector(uint8_t) asked; /* a bit for each start */
	uint64_t starts;
	const struct rt_trace *first_pass;
	const struct rt_filter *wanted;
};

/* A name may have a comma in it. */
static bool is_asked_for(const struct rt_filter *wanted, const char *name, int64_t duration)
{
	return (!wanted->slower_than || duration > wanted->slower_than) &&
	       (rt_strview_any_matches(wanted->spans, name) ||
		rt_strview_matches(rt_strview(wanted->spans), name));
}

static void mark(struct rt_span_filter *filter, uint64_t start)
{
	uint8_t *bits = rt_grow_to(&filter->asked, start / 8);

	if (bits)
		*bits |= 1 << start % 8;
}

static bool is_marked(const struct rt_span_filter *filter, uint64_t start)
{
	return start / 8 < rt_count(&filter->asked) &&
	       filter->asked.items[start / 8] >> start % 8 & 1;
}

/* A request that hangs is slow already. */
static void mark_unfinished(struct rt_spans *ahead, const struct rt_known_span *span)
{
	struct rt_span_filter *filter = (struct rt_span_filter *)ahead;

	if (is_asked_for(filter->wanted, rt_spans_name(ahead, span->name),
			 filter->first_pass->end - span->start))
		mark(filter, span->note);
}

/*
 * Both passes must count starts alike, though they know different spans, and a pipe gives the
 * events before the range while a file does not.
 */
static struct rt_known_span *follow(struct rt_span_filter *filter, struct rt_spans *spans,
				    const struct rt_input *input, const struct nt_read_event *event,
				    struct rt_span *span)
{
	struct rt_known_span *known = NULL;

	span->edge = RT_SPAN_NEITHER;
	if (!rt_input_is_early(input))
		known = rt_spans_take(spans, event, span);
	filter->starts += span->edge == RT_SPAN_START;
	return known;
}

static void look_at(struct rt_span_filter *filter, const struct nt_read_event *event)
{
	struct rt_span span;
	struct rt_known_span *known =
		follow(filter, &filter->ahead, filter->first_pass->input, event, &span);
	bool asked;

	if (known && span.edge == RT_SPAN_START)
		known->note = filter->starts;
	if (!known || span.edge == RT_SPAN_START)
		return;
	asked = is_asked_for(filter->wanted, span.name, (int64_t)span.duration);
	if (known->note && asked)
		mark(filter, known->note);
	else if (!known->note && (known = rt_spans_expect(&filter->spans, &span)))
		known->note = asked ? TAKEN : UNDECIDED;
}

int rt_span_filter_open(struct rt_trace *trace)
{
	struct rt_span_filter *filter = trace->span_filter = calloc(1, sizeof(*filter));
	struct rt_trace again = { .filter.from = trace->filter.from,
				  .filter.from_is_date = trace->filter.from_is_date,
				  .unnamed = true,
				  .in_turn = trace->in_turn,
				  .before_read = trace->before_read };
	const struct nt_read_event *event;
	int err;

	if (!filter)
		return -ENOMEM;
	filter->ahead.forget = mark_unfinished;
	filter->first_pass = &again;
	filter->wanted = &trace->filter;
	again.inputs = calloc(trace->input_count + 1, sizeof(struct rt_input *));
	for (err = again.inputs ? 0 : -ENOMEM; !err && again.input_count < trace->input_count;
	     again.input_count++)
		err = rt_input_again(trace->inputs[again.input_count],
				     &again.inputs[again.input_count]);
	while (!err && (event = rt_trace_next(&again)))
		look_at(filter, event);
	rt_spans_free(&filter->ahead);
	rt_trace_close(&again);
	filter->first_pass = NULL;
	filter->starts = 0;
	return err ?: again.error ?: filter->ahead.error ?: filter->asked.bytes.failed ? -ENOMEM : 0;
}

void rt_span_filter_close(struct rt_span_filter *filter)
{
	if (!filter)
		return;
	rt_spans_free(&filter->spans);
	rt_vector_free(&filter->asked);
	free(filter);
}

/* Where the chain breaks, an activity's id still names its outermost span. */
static bool is_taken(const struct rt_spans *spans, struct rt_activity id)
{
	const struct rt_known_span *known = rt_spans_find(spans, id);

	for (int i = 0; known && known->note == UNDECIDED && i < MAX_UNSTARTED_DEPTH; i++)
		known = rt_spans_find(spans, known->parent);
	known = known ?: rt_spans_find(spans, rt_activity_root(id));
	return known && known->note == TAKEN;
}

bool rt_span_filter_passes(struct rt_trace *trace, const struct nt_read_event *event)
{
	struct rt_span_filter *filter = trace->span_filter;
	struct rt_known_span *known;
	struct rt_span span;

	if (!event->labels->activity)
		return false;
	known = follow(filter, &filter->spans, trace->input, event, &span);
	if (known && span.edge == RT_SPAN_START)
		known->note =
			is_marked(filter, filter->starts) || is_taken(&filter->spans, span.parent)
				? TAKEN
				: REFUSED;
	trace->error = trace->error ?: filter->spans.error;
	return is_taken(&filter->spans, rt_activity_of(event->labels->activity));
}
