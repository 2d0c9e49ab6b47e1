// SPDX-License-Identifier: MIT
#include "user/profiler/processes/timeline.h"
#include "user/base/command_line.h"

#include <stdlib.h>
#include <string.h>

#include "bpf/command.h"
#include "user/base/numbers.h"

#define MAX_WAITING (1 << 18)

static void release(const struct rt_timeline_event *event)
{
	if (event->kind == RT_SAMPLED)
		free(event->sample);
	else if (event->kind == RT_COMMAND || event->kind == RT_ARGUMENTS)
		free(event->command);
	else if (event->kind == RT_SEEN)
		rt_proc_state_free(event->snapshot);
	else if (event->kind == RT_MAPPED || event->kind == RT_LOADED)
		rt_module_release(event->mapped.module);
}

bool rt_timeline_add(rt_timeline *timeline, const struct rt_timeline_event *event)
{
	bool added = rt_count(timeline) < MAX_WAITING && rt_push(timeline, *event);

	if (!added)
		release(event);
	return added;
}

void rt_timeline_add_command(rt_timeline *timeline, const void *record, size_t size,
			     int64_t time_offset)
{
	const struct rt_command *command = record;
	struct rt_timeline_event event = {
		.time = command->time + time_offset,
		.kind = RT_COMMAND,
		.pid = (pid_t)command->pid,
		.command = rt_command_quote((const char *)(command + 1), size - sizeof(*command)),
	};

	if (event.command)
		rt_timeline_add(timeline, &event);
}

bool rt_timeline_move(rt_timeline *timeline, rt_timeline *from)
{
	bool whole = true;

	rt_each(event, from)
		whole &= rt_timeline_add(timeline, event);
	rt_truncate(from, 0);
	return whole;
}

static int compare_times(const void *left, const void *right)
{
	const struct rt_timeline_event *a = left, *b = right;

	return RT_ORDER(a->time, b->time) ?: (int)a->kind - (int)b->kind;
}

void rt_timeline_sort(rt_timeline *timeline)
{
	rt_sort(timeline, compare_times);
}

void rt_timeline_remove_first(rt_timeline *timeline, size_t count)
{
	for (size_t i = 0; i < count; i++)
		release(&timeline->items[i]);
	rt_remove(timeline, 0, count);
}

void rt_timeline_free(rt_timeline *timeline)
{
	rt_timeline_remove_first(timeline, rt_count(timeline));
	rt_vector_free(timeline);
}
