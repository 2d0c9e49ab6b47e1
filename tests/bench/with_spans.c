// SPDX-License-Identifier: MIT
#include <ringtrace.h>

#include "tests/bench/tracer.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_SPAN(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));

/* Each is outermost, and begins a trace. */
void tracer_write(uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		ringtrace_scope(bench, pair, i, (uint32_t)i);
	}
}
