// SPDX-License-Identifier: MIT
#include <ringtrace.h>

#include "tests/bench/tracer.h"

RINGTRACE_PROVIDER(bench, "Bench");
RINGTRACE_EVENT(bench, pair, 1, RINGTRACE_INFO, 0x1, (u64, id), (u32, value));
RINGTRACE_EVENT(bench, text, 2, RINGTRACE_INFO, 0x1, (u64, id), (str, value));
RINGTRACE_EVENT(bench, block, 3, RINGTRACE_INFO, 0x1, (u64, id), (bytes, value));

void tracer_write(uint64_t first, uint64_t end)
{
	if (load_shape == SHAPE_SMALL)
		for (uint64_t i = first; i < end; i++)
			ringtrace_emit(bench, pair, i, (uint32_t)i);
	else if (load_shape == SHAPE_STRING)
		for (uint64_t i = first; i < end; i++)
			ringtrace_emit(bench, text, i, load_text);
	else
		for (uint64_t i = first; i < end; i++)
			ringtrace_emit(bench, block, i, load_bytes, KILOBYTE);
}
