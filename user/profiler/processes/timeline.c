// SPDX-License-Identifier: MIT
#include "user/profiler/processes/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "bpf/command.h"

#define MAX_WAITING (1 << 18)

static void release(const struct rt_happening *happening)
{
	if (happening->kind == RT_SAMPLED)
		free(happening->sample);
	else if (happening->kind == RT_COMMAND || happening->kind == RT_ARGUMENTS)
		free(happening->command);
	else if (happening->kind == RT_SEEN)
		rt_proc_state_free(happening->snapshot);
	else if (happening->kind == RT_MAPPED)
		rt_module_release(happening->mapped.module);
}

bool rt_timeline_add(struct rt_timeline *timeline, const struct rt_happening *happening)
{
	struct rt_happening *place = NULL;

	if (rt_timeline_count(timeline) < MAX_WAITING)
		place = rt_buffer_extend(&timeline->happenings, sizeof(*place));
	if (place)
		*place = *happening;
	else
		release(happening);
	return place;
}

void rt_timeline_add_command(struct rt_timeline *timeline, const void *record, size_t size,
			     int64_t time_offset)
{
	const struct rt_command *command = record;
	struct rt_happening happening = {
		.time = command->time + time_offset,
		.kind = RT_COMMAND,
		.pid = (pid_t)command->pid,
		.command = rt_proc_quote((const char *)(command + 1), size - sizeof(*command)),
	};

	if (happening.command)
		rt_timeline_add(timeline, &happening);
}

bool rt_timeline_move(struct rt_timeline *timeline, struct rt_timeline *from)
{
	bool whole = true;

	for (size_t i = 0; i < rt_timeline_count(from); i++)
		whole &= rt_timeline_add(timeline, rt_timeline_begin(from) + i);
	rt_buffer_clear(&from->happenings);
	return whole;
}

static int compare_times(const void *left, const void *right)
{
	const struct rt_happening *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (int)a->kind - (int)b->kind;
}

void rt_timeline_sort(struct rt_timeline *timeline)
{
	if (rt_timeline_count(timeline))
		qsort(rt_timeline_begin(timeline), rt_timeline_count(timeline),
		      sizeof(struct rt_happening), compare_times);
}

void rt_timeline_remove_first(struct rt_timeline *timeline, size_t count)
{
	struct rt_happening *all = rt_timeline_begin(timeline);

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		release(&all[i]);
	timeline->happenings.size -= count * sizeof(*all);
	memmove(all, all + count, timeline->happenings.size);
}

void rt_timeline_free(struct rt_timeline *timeline)
{
	rt_timeline_remove_first(timeline, rt_timeline_count(timeline));
	rt_buffer_free(&timeline->happenings);
}
