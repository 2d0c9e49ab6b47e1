/* SPDX-License-Identifier: MIT */
/* The part of a trace that puts its inputs' events in one order. */
#pragma once

#include "user/analysis/trace.h"

/* Sets @input, whose event is the oldest, and returns that on the trace's clock; or NULL. */
const struct nt_read_event *rt_merge_next(struct rt_trace *trace);
/* Closes every input. */
void rt_merge_stop(struct rt_trace *trace);
