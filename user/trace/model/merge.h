/* SPDX-License-Identifier: MIT */
/* The part of a trace that puts its inputs' events in one order. */
#pragma once

#include "user/trace/model/trace.h"

const struct nt_read_event *rt_merge_choose(struct rt_trace *trace);

/* Sets @input, and gives its event on the trace's clock, or NULL. @drop ends the last one early. */
static inline const struct nt_read_event *rt_merge_next(struct rt_trace *trace, bool drop)
{
	struct rt_input *input = trace->input;

	if (rt_count(&trace->open)) {
		input->event = drop ? NULL : nt_reader_next(input->reader);
		if (trace->input_count == 1 && input->event &&
		    input->event->time < input->first_gap)
			return input->event;
	}
	return rt_merge_choose(trace);
}

/* Closes every input. */
void rt_merge_stop(struct rt_trace *trace);
