/* SPDX-License-Identifier: MIT */
/* Gives a trace the stored segments that a page's query needs. */
#pragma once

#include "user/tools/collector/drawing.h"

/* Adds the segments that @query needs, from the working folder. False if memory ran out. */
bool rt_select_segments(struct rt_trace *trace, const struct rt_query *query);
