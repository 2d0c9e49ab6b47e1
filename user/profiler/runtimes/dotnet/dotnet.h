/* SPDX-License-Identifier: MIT */
/* The profiler only recognizes .NET's code. The session gets its names, from the runtime. */
#pragma once

#include "user/profiler/rows/stack.h"
#include "user/protocol/profiler.h"

/* False if @stack has managed frames, and should wait for their names. */
bool rt_dotnet_prepare(struct rt_profiler_output *output, const struct rt_process *process,
		       const struct rt_stack *stack);
