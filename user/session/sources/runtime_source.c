// SPDX-License-Identifier: MIT
#include "user/session/sources/runtime_source.h"

#include "user/base/cursor.h"

bool rt_runtime_take(struct rt_event_stacks *stacks, struct rt_pass *pass, int stream,
		     const struct nt_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	uint64_t kind = rt_take_uint(&in, 8), late = rt_take_uint(&in, 8);
	struct rt_row_place place = {
		pass->writer,
		stream,
		{ .pid = event->pid, .tid = event->tid, .cpu = event->cpu, .time = event->time },
	};

	if (kind == RT_RUNTIME_FUNCTION) {
		rt_event_stacks_describe(stacks, event->pid, in);
		return false;
	}
	if (kind != RT_RUNTIME_CODE) {
		/* A heap graph is of no use with holes. */
		pass->lossless_until = rt_now() + RT_SECOND;
		return rt_write_heap_event(&place, kind, in.at, rt_cursor_left(&in));
	}
	if (in.failed || !rt_jit_take(&stacks->profile->jits, &stacks->jit, event->pid, late, in.at,
				      rt_cursor_left(&in)))
		nt_writer_lost(pass->writer, stream, 1);
	return false;
}
