// SPDX-License-Identifier: MIT
#include "user/profiler/processes/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "bpf/command.h"

#define MAX_WAITING (1 << 18)

static void release(const struct rt_timeline_event *event)
{
	if (event->kind == RT_SAMPLED)
		free(event->sample);
	else if (event->kind == RT_COMMAND || event->kind == RT_ARGUMENTS)
		free(event->command);
	else if (event->kind == RT_SEEN)
		rt_proc_state_free(event->snapshot);
	else if (event->kind == RT_MAPPED)
		rt_module_release(event->mapped.module);
}

bool rt_timeline_add(struct rt_timeline *timeline, const struct rt_timeline_event *event)
{
	struct rt_timeline_event *place = NULL;

	if (rt_timeline_count(timeline) < MAX_WAITING)
		place = rt_buffer_extend(&timeline->events, sizeof(*place));
	if (place)
		*place = *event;
	else
		release(event);
	return place;
}

void rt_timeline_add_command(struct rt_timeline *timeline, const void *record, size_t size,
			     int64_t time_offset)
{
	const struct rt_command *command = record;
	struct rt_timeline_event event = {
		.time = command->time + time_offset,
		.kind = RT_COMMAND,
		.pid = (pid_t)command->pid,
		.command = rt_proc_quote((const char *)(command + 1), size - sizeof(*command)),
	};

	if (event.command)
		rt_timeline_add(timeline, &event);
}

bool rt_timeline_move(struct rt_timeline *timeline, struct rt_timeline *from)
{
	bool whole = true;

	for (size_t i = 0; i < rt_timeline_count(from); i++)
		whole &= rt_timeline_add(timeline, rt_timeline_begin(from) + i);
	rt_buffer_clear(&from->events);
	return whole;
}

static int compare_times(const void *left, const void *right)
{
	const struct rt_timeline_event *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (int)a->kind - (int)b->kind;
}

void rt_timeline_sort(struct rt_timeline *timeline)
{
	if (rt_timeline_count(timeline))
		qsort(rt_timeline_begin(timeline), rt_timeline_count(timeline),
		      sizeof(struct rt_timeline_event), compare_times);
}

void rt_timeline_remove_first(struct rt_timeline *timeline, size_t count)
{
	struct rt_timeline_event *all = rt_timeline_begin(timeline);

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		release(&all[i]);
	timeline->events.size -= count * sizeof(*all);
	memmove(all, all + count, timeline->events.size);
}

void rt_timeline_free(struct rt_timeline *timeline)
{
	rt_timeline_remove_first(timeline, rt_timeline_count(timeline));
	rt_buffer_free(&timeline->events);
}
