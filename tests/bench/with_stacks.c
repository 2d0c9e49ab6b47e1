// SPDX-License-Identifier: MIT
#include <ringtrace.h>

#include "tests/bench/nest.h"
#include "tests/bench/tracer.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO | RINGTRACE_STACK, 0x1, (u64, id), (u32, value));

static __attribute__((noinline)) void nest_0(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++)
		ringtrace_emit(bench, pair, i, (uint32_t)i);
}

NEST_15

/* With the load's two functions and libc's two, 20 frames. */
void tracer_write(uint64_t first, uint64_t end)
{
	nest_15(first, end);
}
