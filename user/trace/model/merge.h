/* SPDX-License-Identifier: MIT */
/* The part of a trace that puts its inputs' events in one order. */
#pragma once

#include "user/trace/model/trace.h"

const struct nt_read_event *rt_merge_choose(struct rt_trace *trace);

/* Sets @input, whose event is the oldest, and returns that on the trace's clock; or NULL. */
static inline const struct nt_read_event *rt_merge_next(struct rt_trace *trace)
{
	struct rt_input *input = trace->input;

	if (rt_count(&trace->open)) {
		input->event = nt_reader_next(input->reader);
		if (trace->input_count == 1 && input->event &&
		    input->event->time < input->first_gap)
			return input->event;
	}
	return rt_merge_choose(trace);
}

/* Likewise, but first closes the current input, whose other events are not wanted. */
static inline const struct nt_read_event *rt_merge_drop(struct rt_trace *trace)
{
	trace->input->event = NULL;
	return rt_merge_choose(trace);
}

/* Closes every input. */
void rt_merge_stop(struct rt_trace *trace);
