// SPDX-License-Identifier: MIT
#include "user/profiler/rows/activities.h"

#include <stdlib.h>
#include <string.h>

#define MAX_MOVES (1 << 20)
#define FEW_THREADS 4096

struct thread {
	uint32_t pid, tid;
};

struct activity {
	__u64 words[RT_ACTIVITY_WORDS];
};

struct move {
	uint64_t time, number;
	struct thread thread; /* with a tid of 0, all of the process's leave their spans */
	struct activity activity;
};

static bool is_set(const struct activity *activity)
{
	return activity->words[0] | activity->words[1];
}

static size_t move_count(const struct rt_activities *activities)
{
	return activities->moves.size / sizeof(struct move);
}

bool rt_activities_take(struct rt_activities *activities, struct rt_sampler *sampler,
			const struct rt_sample *notice)
{
	if (notice->kind == RT_SAMPLE_OFFSET && sampler && sampler->ops->locate)
		sampler->ops->locate(sampler, (pid_t)notice->pid, (int64_t)notice->weight);
	if (notice->kind == RT_SAMPLE_MOVE) {
		struct move move = { notice->time,
				     activities->count++,
				     { notice->pid, notice->tid },
				     { { notice->frames[0], notice->frames[1] } } };

		/* Past the limit, which takes samples that wait for long, the earliest come early.
		 */
		if (move_count(activities) - activities->made >= MAX_MOVES)
			rt_activities_reach(activities, notice->time);
		rt_put(&activities->moves, &move, sizeof(move));
		activities->unsorted = true;
	}
	return notice->kind == RT_SAMPLE_OFFSET || notice->kind == RT_SAMPLE_MOVE;
}

static int compare_moves(const void *left, const void *right)
{
	const struct move *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return a->number < b->number ? -1 : 1;
}

/* They come ring by ring, and a thread moves between CPUs. */
static void sort(struct rt_activities *activities)
{
	struct move *moves = (struct move *)activities->moves.data;

	if (!moves)
		return;
	activities->moves.size -= activities->made * sizeof(*moves);
	memmove(moves, moves + activities->made, activities->moves.size);
	qsort(moves, move_count(activities), sizeof(*moves), compare_moves);
	activities->made = 0;
	activities->unsorted = false;
}

static void place(struct rt_dict *threads, const struct thread *thread,
		  const struct activity *activity)
{
	int index;

	threads->value_size = sizeof(*activity);
	index = rt_dict_intern(threads, thread, sizeof(*thread));
	if (index >= 0)
		*(struct activity *)rt_dict_value(threads, index) = *activity;
}

/* Forgets the threads that are in no span, and those of process @ended. */
static void sweep(struct rt_activities *activities, uint32_t ended)
{
	struct rt_dict kept = { 0 };

	for (uint32_t i = 0; i < activities->threads.count; i++) {
		const struct thread *thread = rt_dict_key(&activities->threads, i, NULL);
		const struct activity *activity = rt_dict_value(&activities->threads, i);

		if (is_set(activity) && thread->pid != ended)
			place(&kept, thread, activity);
	}
	rt_dict_free(&activities->threads);
	activities->threads = kept;
	activities->kept = kept.count;
}

void rt_activities_reach(struct rt_activities *activities, uint64_t time)
{
	if (activities->unsorted)
		sort(activities);
	for (; activities->made < move_count(activities); activities->made++) {
		const struct move *move = (struct move *)activities->moves.data + activities->made;

		if (move->time > time)
			break;
		if (move->thread.tid)
			place(&activities->threads, &move->thread, &move->activity);
		else
			sweep(activities, move->thread.pid);
	}
	if (activities->threads.count > 2 * activities->kept + FEW_THREADS)
		sweep(activities, 0);
}

static const struct activity *activity_of(struct rt_activities *activities,
					  const struct rt_timeline_event *sampled)
{
	const struct rt_sample *sample = sampled->sample;
	struct thread thread = { sample->pid, sample->tid };
	int index;

	if (sample->activity_words)
		return (const void *)(sample->frames + sample->kernel_depth + sample->user_depth);
	rt_activities_reach(activities, sampled->time);
	index = rt_dict_find(&activities->threads, &thread, sizeof(thread));
	return index < 0 ? NULL : rt_dict_value(&activities->threads, index);
}

const struct nt_labels *rt_activities_labels(struct rt_activities *activities,
					     const struct rt_timeline_event *sampled)
{
	const struct activity *activity = activity_of(activities, sampled);

	if (!activity || !is_set(activity))
		return NULL;
	rt_buffer_clear(&activities->labels.bytes);
	nt_labels_add(&activities->labels, NT_LABEL_ACTIVITY, activity, sizeof(*activity));
	return &activities->labels;
}

void rt_activities_free(struct rt_activities *activities)
{
	rt_buffer_free(&activities->moves);
	rt_dict_free(&activities->threads);
	rt_buffer_free(&activities->labels.bytes);
}
