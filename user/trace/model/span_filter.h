/* SPDX-License-Identifier: MIT */
/*
 * The part of a trace that takes only what happened within certain spans. A span's length is known
 * only at its end, so the inputs are read twice; all that the first pass leaves is a bit for each.
 */
#pragma once

#include "user/trace/model/trace.h"

/* Makes the first pass of an unread trace, and sets @trace->span_filter. 0 or -errno. */
int rt_span_filter_open(struct rt_trace *trace);
void rt_span_filter_close(struct rt_span_filter *filter);

/* Must see every event. Whether it is within a span that was asked for, at any depth. */
bool rt_span_filter_passes(struct rt_trace *trace, const struct nt_read_event *event);
