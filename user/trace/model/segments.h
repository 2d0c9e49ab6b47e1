/* SPDX-License-Identifier: MIT */
/* What the header keys of a stream's segments tell: which are repeated, and which are missing. */
#pragma once

#include "user/trace/model/trace.h"

/* Before the first input is read. False if memory ran out. */
bool rt_segments_link(struct rt_trace *trace);
/* Once @input is closed: the events and losses between its end and its stream's next input. */
uint64_t rt_segments_take_gap(const struct rt_trace *trace, struct rt_input *input);

struct rt_segments {
	uint64_t repeated;		  /* inputs that were left out, as another is the same */
	uint64_t missing, missing_events; /* between inputs; the trace's loss includes these */
	uint64_t earlier, earlier_events; /* before each stream's first input; not loss */
};

struct rt_segments rt_segments_sum(const struct rt_trace *trace);
