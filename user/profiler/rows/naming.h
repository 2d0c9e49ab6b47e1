/* SPDX-License-Identifier: MIT */
/* Writes the mappings and symbols that a stack needs, each once. */
#pragma once

#include "user/profiler/rows/rows.h"

void rt_naming_write(struct rt_rows *rows, const struct rt_moment *moment,
		     const struct rt_process *process, const struct rt_stack *stack);
