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

/* Containers share their host's clock but not its pids, and a session outlasts a step of the date.
 */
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

static bool grow(struct rt_input ***inputs, size_t count)
{
	struct rt_input **grown = reallocarray(*inputs, count, sizeof(struct rt_input *));

	*inputs = grown ?: *inputs;
	return grown;
}

const struct rt_input *rt_trace_add(struct rt_trace *trace, const char *path)
{
	size_t count = trace->input_count + 1;
	struct rt_input *input;

	if (!grow(&trace->inputs, count) || !grow(&trace->open, count))
		return NULL;
	input = rt_input_new(path);
	if (!input)
		return NULL;
	input->index = trace->input_count;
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

static bool precedes(const struct rt_input *a, const struct rt_input *b)
{
	return due(a) < due(b) || (due(a) == due(b) && a->index < b->index);
}

static void finish(struct rt_trace *trace, struct rt_input *input)
{
	trace->lost += rt_input_take_loss(input, INT64_MAX);
	rt_input_close(input);
	trace->lost += rt_segments_take_gap(trace, input);
}

/* Where the first open input belongs among the others, which are in order. */
static size_t place_of_first(const struct rt_trace *trace)
{
	size_t low = 0, high = trace->open_count - 1;

	while (low < high) {
		size_t middle = (low + high + 1) / 2;

		if (precedes(trace->open[middle], *trace->open))
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

/* Moves the first open input back to the place of its new event. */
static void requeue(struct rt_trace *trace)
{
	struct rt_input **open = trace->open, *input = *open;
	size_t at = input->event ? place_of_first(trace) : trace->open_count - 1;

	memmove(open, open + 1, at * sizeof(struct rt_input *));
	open[at] = input;
	if (!input->event) {
		finish(trace, input);
		trace->open_count--;
	}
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
	err = trace->unnamed ? 0
			     : rt_names_look_ahead(&input->names, input->source, &input->header);
	return !err || rt_input_refuse(input, "cannot look ahead for its method names", err);
}

static void open_due_inputs(struct rt_trace *trace)
{
	for (; trace->opened < trace->input_count; trace->opened++) {
		struct rt_input *input = trace->inputs[trace->opened];

		if (trace->open_count && (trace->in_turn || input->offset > due(*trace->open)))
			return;
		if (!begin(trace, input))
			continue;
		memmove(trace->open + 1, trace->open,
			trace->open_count++ * sizeof(struct rt_input *));
		*trace->open = input;
		input->event = nt_reader_next(input->reader);
		requeue(trace);
	}
}

const struct nt_read_event *rt_merge_choose(struct rt_trace *trace)
{
	if (trace->open_count) {
		requeue(trace);
	} else if (!trace->opened && !rt_segments_link(trace)) {
		trace->input = *trace->inputs;
		trace->error = -ENOMEM;
		return NULL;
	}
	open_due_inputs(trace);
	if (!trace->open_count)
		return NULL;
	trace->input = *trace->open;
	if (trace->input->event->time >= trace->input->first_gap)
		trace->lost += rt_input_take_loss(trace->input, trace->input->event->time);
	if (!trace->input->offset)
		return trace->input->event;
	trace->shifted = *trace->input->event;
	trace->shifted.time = due(trace->input);
	return &trace->shifted;
}

void rt_merge_stop(struct rt_trace *trace)
{
	for (size_t i = 0; i < trace->input_count; i++)
		finish(trace, trace->inputs[i]);
	trace->opened = trace->input_count;
	trace->open_count = 0;
}

uint64_t rt_trace_pid(struct rt_trace *trace, uint64_t pid)
{
	uint64_t key[] = { trace->input->machine, pid }, *known;
	uint32_t count = trace->pids.count;
	int index;

	if (trace->machines < 2)
		return pid;
	trace->pids.value_size = sizeof(pid);
	index = rt_dict_intern(&trace->pids, key, sizeof(key));
	if (index < 0) {
		trace->error = index;
		return pid;
	}
	known = rt_dict_value(&trace->pids, index);
	if ((uint32_t)index < count)
		return *known;
	for (uint64_t spare = SPARE_PIDS + count;
	     rt_dict_find(&trace->taken_pids, &pid, sizeof(pid)) >= 0;)
		pid = spare++;
	if (rt_dict_intern(&trace->taken_pids, &pid, sizeof(pid)) < 0)
		trace->error = -ENOMEM;
	return *known = pid;
}
