/* SPDX-License-Identifier: MIT */
/* Writes the mappings and symbols that a stack needs, each once. */
#pragma once

#include "user/profiler/rows/rows.h"

/* Reads what a JIT has named by @time, if the stack is in its code. False if there is more. */
bool rt_naming_catch_up(struct rt_process *process, const struct rt_stack *stack, uint64_t time);
void rt_naming_write(struct rt_rows *rows, const struct rt_moment *moment,
		     const struct rt_process *process, const struct rt_stack *stack);
