// SPDX-License-Identifier: MIT
#include "user/trace/model/merge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "user/trace/model/period.h"
#include "user/trace/model/segments.h"

/* A header has the date to the millisecond, and reads its two clocks one after the other. */
#define CLOCK_SLACK 10000000
#define SPARE_PIDS 10000000 /* above any that Linux gives */

static bool share_key(const struct rt_input *a, const struct rt_input *b, const char *name,
		      bool if_absent)
{
	const char *one = rt_input_key(a, name), *other = rt_input_key(b, name);

	return one && other ? !strcmp(one, other) : if_absent;
}

/* Containers share a clock but not their pids, and a session outlasts a step of the date. */
static bool on_one_machine(const struct rt_input *a, const struct rt_input *b, __int128 skew)
{
	return share_key(a, b, "ringtrace.Stream", false) ||
	       (skew > -CLOCK_SLACK && skew < CLOCK_SLACK &&
		share_key(a, b, "ringtrace.Host", true));
}

/* By the monotonic clock if an earlier input was on the same one, or else by the date. */
static void align(struct rt_trace *trace, struct rt_input *input)
{
	for (size_t i = trace->input_count; i--;) {
		const struct rt_input *other = trace->inputs[i];
		__int128 apart = (__int128)input->header.start - other->header.start;
		__int128 skew = rt_input_date(input) - rt_input_date(other) - apart;

		if (!other->header.version)
			continue;
		if (on_one_machine(input, other, skew)) {
			input->offset = rt_saturate(other->offset + apart);
			input->machine = other->machine;
			return;
		}
		input->offset = rt_saturate(other->offset + apart + skew);
	}
	input->machine = trace->machines++;
}

static void insert_by_start(struct rt_trace *trace, struct rt_input *input)
{
	int64_t earliest = MIN(input->offset, 0);
	size_t at = trace->input_count++;

	for (; at && trace->inputs[at - 1]->offset > input->offset; at--)
		trace->inputs[at] = trace->inputs[at - 1];
	trace->inputs[at] = input;
	for (size_t i = 0; earliest && i < trace->input_count; i++)
		trace->inputs[i]->offset =
			rt_saturate((__int128)trace->inputs[i]->offset - earliest);
}

const struct rt_input *rt_trace_add(struct rt_trace *trace, const char *path)
{
	struct rt_input **inputs =
		reallocarray(trace->inputs, trace->input_count + 1, sizeof(struct rt_input *));
	struct rt_input *input = inputs ? rt_input_new(path) : NULL;

	trace->inputs = inputs ?: trace->inputs;
	if (!input)
		return NULL;
	input->index = trace->input_count;
	input->listed = trace->listed;
	if (rt_input_open(input))
		align(trace, input);
	else
		input->offset = INT64_MAX;
	if (input->size && input->reader) {
		rt_input_close(input);
		input->status = (struct nt_read_status){ 0 };
	}
	insert_by_start(trace, input);
	return input;
}

static int64_t due(const struct rt_input *input)
{
	int64_t time;

	return __builtin_add_overflow(input->event->time, input->offset, &time) ? INT64_MAX : time;
}

static bool precedes(const struct rt_due_input *a, const struct rt_due_input *b)
{
	return a->time != b->time ? a->time < b->time : a->input->index < b->input->index;
}

static void finish(struct rt_trace *trace, struct rt_input *input)
{
	trace->lost += rt_input_take_loss(input, INT64_MAX);
	rt_input_close(input);
	trace->lost += rt_segments_take_gap(trace, input);
}

struct nt_range rt_trace_range(const struct rt_trace *trace, const struct rt_input *input)
{
	const struct rt_filter *filter = &trace->filter;
	__int128 by_date = rt_input_date(input) - rt_input_date(trace->inputs[0]);
	__int128 from = filter->from - (filter->from_is_date ? by_date : input->offset);
	__int128 to = filter->to - (filter->to_is_date ? by_date : input->offset);

	return (struct nt_range){ filter->from ? rt_saturate(from) : INT64_MIN,
				  filter->to ? rt_saturate(to - 1) : INT64_MAX };
}

int64_t rt_trace_length(const struct rt_trace *trace)
{
	__int128 length = 0;

	for (size_t i = 0; i < trace->input_count; i++) {
		const struct rt_input *input = trace->inputs[i];

		if (input->header.version)
			length = MAX(length, (__int128)input->offset + input->status.end);
	}
	return rt_saturate(length);
}

/* A pipe is open already, so its reader skips nothing. */
static bool begin(const struct rt_trace *trace, struct rt_input *input)
{
	int err;

	input->wanted = rt_trace_range(trace, input);
	input->range.from = MAX(input->range.from, input->wanted.from);
	input->range.to = MIN(input->range.to, input->wanted.to);
	input->trace = trace;
	if (input->status.ending == NT_REFUSED || input->segment.repeated || input->wanted.to < 0 ||
	    (!input->reader && !rt_input_open(input)))
		return false;
	input->period = rt_header_period(&input->header);
	err = trace->timed ? rt_measure_period(input) : 0;
	if (err)
		return rt_input_refuse(input, "cannot look ahead for its rate of samples", err);
	input->names.may_spool = trace->timed || trace->may_spool;
	err = trace->unnamed ? 0
			     : rt_names_look_ahead(&input->names, input->source, &input->header);
	return !err || rt_input_refuse(input, "cannot look ahead for its method names", err);
}

static void open_due_inputs(struct rt_trace *trace)
{
	for (; trace->opened < trace->input_count && !trace->error; trace->opened++) {
		struct rt_input *input = trace->inputs[trace->opened];

		if (rt_count(&trace->open) &&
		    (trace->in_turn || input->offset > trace->open.items->time))
			return;
		if (!begin(trace, input))
			continue;
		input->event = nt_reader_next(input->reader);
		if (!input->event)
			finish(trace, input);
		else if (!rt_pqueue_push(&trace->open, precedes, { due(input), input }))
			trace->error = -ENOMEM;
	}
}

const struct nt_read_event *rt_merge_choose(struct rt_trace *trace)
{
	if (!trace->opened && trace->input_count) {
		trace->input = *trace->inputs;
		trace->error = rt_segments_link(trace) ? 0 : -ENOMEM;
	} else if (rt_count(&trace->open) && trace->input->event) {
		rt_pqueue_replace(&trace->open, precedes, { due(trace->input), trace->input });
	} else if (rt_count(&trace->open)) {
		finish(trace, rt_pqueue_pop(&trace->open, precedes).input);
	}
	open_due_inputs(trace);
	if (!rt_count(&trace->open) || trace->error)
		return NULL;
	trace->input = trace->open.items->input;
	if (trace->input->event->time >= trace->input->first_gap)
		trace->lost += rt_input_take_loss(trace->input, trace->input->event->time);
	if (!trace->input->offset)
		return trace->input->event;
	trace->shifted = *trace->input->event;
	trace->shifted.time = trace->open.items->time;
	return &trace->shifted;
}

void rt_merge_stop(struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++)
		finish(trace, trace->inputs[i]);
	trace->opened = trace->input_count;
	rt_truncate(&trace->open, 0);
}

uint64_t rt_trace_pid(struct rt_trace *trace, uint64_t pid)
{
	uint64_t key[] = { trace->input->machine, pid }, *known;
	uint32_t count = trace->pids.dict.count;

	if (trace->machines < 2)
		return pid;
	known = rt_map_put(&trace->pids, key, sizeof(key));
	if (!known) {
		trace->error = -ENOMEM;
		return pid;
	}
	if (trace->pids.dict.count == count)
		return *known;
	for (uint64_t spare = SPARE_PIDS + count;
	     rt_dict_find(&trace->taken_pids, &pid, sizeof(pid)) >= 0;)
		pid = spare++;
	if (rt_dict_intern(&trace->taken_pids, &pid, sizeof(pid)) < 0)
		trace->error = -ENOMEM;
	return *known = pid;
}
