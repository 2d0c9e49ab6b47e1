// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/blocked.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A storm of switches leaves the rest of the timeline to CPU samples and mappings. */
#define MAX_TIMELINE (1 << 16)

static int compare_tids(const void *left, const void *right)
{
	const struct rt_sample *a = left, *b = right;

	return (int)a->tid - (int)b->tid;
}

void rt_blocked_begin(struct rt_blocked *blocked, const struct rt_sample *sample, size_t size)
{
	struct rt_sample *copy = malloc(size), **place = NULL;

	if (copy)
		place = tsearch(memcpy(copy, sample, size), &blocked->by_tid, compare_tids);
	if (!place) {
		blocked->lost++;
		free(copy);
	} else if (*place != copy) {
		/* Its resumption was dropped, and counted then. */
		free(*place);
		*place = copy;
	}
}

static void end(struct rt_blocked *blocked, struct rt_sample *sample, uint64_t time,
		rt_timeline *timeline)
{
	struct rt_timeline_event event = {
		.time = time + blocked->time_offset,
		.kind = RT_SAMPLED,
		.pid = (pid_t)sample->pid,
		.sample = sample,
	};

	tdelete(sample, &blocked->by_tid, compare_tids);
	sample->weight = time > sample->time ? time - sample->time : 1;
	sample->time = time;
	if (timeline)
		blocked->lost += !rt_timeline_add(timeline, &event);
	else
		free(sample);
}

void rt_blocked_end(struct rt_blocked *blocked, const struct rt_resumption *resumption,
		    rt_timeline *timeline)
{
	struct rt_sample key = { .tid = resumption->tid };
	struct rt_sample **found = tfind(&key, &blocked->by_tid, compare_tids);
	bool full = rt_count(timeline) >= MAX_TIMELINE;
	uint64_t ran;

	if (!found)
		return;
	(*found)->cpu = resumption->cpu;
	blocked->lost += full;
	ran = resumption->cpu_time - MIN((*found)->weight, resumption->cpu_time);
	end(blocked, *found, resumption->time - ran, full ? NULL : timeline);
}

void rt_blocked_end_all(struct rt_blocked *blocked, uint64_t time, rt_timeline *timeline)
{
	while (blocked->by_tid)
		end(blocked, *(struct rt_sample **)blocked->by_tid, time, timeline);
}
