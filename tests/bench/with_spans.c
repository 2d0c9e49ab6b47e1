// SPDX-License-Identifier: MIT
#include <ringtrace.h>
#include <stdlib.h>

#include "tests/bench/tracer.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_SPAN(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));
RINGTRACE_PROVIDER(around, "Around");
RINGTRACE_SPAN(around, all, 1, RINGTRACE_INFO, 0x1);

/* Each is outermost and begins a trace; with BENCH_NESTED, all lie in one that never stops. */
void tracer_write(uint64_t first, uint64_t end)
{
	static __thread struct ringtrace_span outer;
	static __thread bool asked;

	if (!asked && getenv("BENCH_NESTED"))
		ringtrace_span_start(&outer, around, all);
	asked = true;
	for (uint64_t i = first; i < end; i++) {
		ringtrace_scope(bench, pair, i, (uint32_t)i);
	}
}
