/* SPDX-License-Identifier: MIT */
/* Unwind rows for Go's code, from its stack deltas and from what its runtime does with stacks. */
#pragma once

#include "user/profiler/runtimes/go/table.h"
#include "user/unwind/table.h"

/* Adds rows in order, of which the last ends Go's code. It stops after about @limit. */
void rt_go_rows(const struct rt_go_table *table, const struct rt_unwind_input *input, size_t limit,
		rt_row_list *rows);
