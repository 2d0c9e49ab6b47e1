/* SPDX-License-Identifier: MIT */
/* Writes the mappings, symbols and lines that a stack needs, each once. */
#pragma once

#include "user/profiler/rows/rows.h"

void rt_naming_write(const struct rt_row_target *target, struct rt_process *process,
		     const struct rt_stack *stack);
