// SPDX-License-Identifier: MIT
#include "user/profiler/rows/activities.h"

#include "user/base/pqueue.h"
#include "user/profiler/retain.h"

#define MAX_MOVES (1 << 20)
#define FEW_THREADS 4096
#define KEY_SIZE sizeof(uint32_t[2]) /* a pid and a tid */

static bool is_set(const __u64 *words)
{
	return words[0] | words[1];
}

static bool is_before(const struct rt_activity_move *a, const struct rt_activity_move *b)
{
	return a->time != b->time ? a->time < b->time : a->number < b->number;
}

bool rt_activities_take(struct rt_activities *activities, struct rt_sampler *sampler,
			const struct rt_sample *notice)
{
	if (notice->kind == RT_SAMPLE_OFFSET && sampler && sampler->ops->locate)
		sampler->ops->locate(sampler, (pid_t)notice->pid, (int64_t)notice->weight);
	if (notice->kind == RT_SAMPLE_MOVE) {
		struct rt_activity_move move = {
			notice->time,
			activities->count++,
			{ notice->pid, notice->tid, { notice->frames[0], notice->frames[1] } }
		};

		/* Only when samples wait for long. Some of those then get a later activity. */
		if (rt_count(&activities->moves) >= MAX_MOVES)
			rt_activities_reach(activities, notice->time);
		rt_pqueue_push(&activities->moves, is_before, move);
	}
	return notice->kind == RT_SAMPLE_OFFSET || notice->kind == RT_SAMPLE_MOVE;
}

/* Forgets the threads that are in no span, and those of process @ended. */
static void sweep(struct rt_activities *activities, uint32_t ended)
{
	rt_map_retain(thread, &activities->threads, is_set(thread->words) && thread->pid != ended);
	activities->kept = activities->threads.dict.count;
}

void rt_activities_reach(struct rt_activities *activities, uint64_t time)
{
	while (rt_count(&activities->moves) && activities->moves.items->time <= time) {
		struct rt_thread_activity to = rt_pqueue_pop(&activities->moves, is_before).to,
					  *thread;

		if (!to.tid)
			sweep(activities, to.pid);
		else if ((thread = rt_map_put(&activities->threads, &to, KEY_SIZE)))
			*thread = to;
	}
	if (activities->threads.dict.count > 2 * activities->kept + FEW_THREADS)
		sweep(activities, 0);
}

static const __u64 *activity_of(struct rt_activities *activities,
				const struct rt_timeline_event *sampled)
{
	const struct rt_sample *sample = sampled->sample;
	const struct rt_thread_activity *thread;

	if (sample->activity_words)
		return sample->frames + sample->kernel_depth + sample->user_depth;
	rt_activities_reach(activities, sampled->time);
	thread = rt_map_find(&activities->threads, (uint32_t[]){ sample->pid, sample->tid },
			     KEY_SIZE);
	return thread ? thread->words : NULL;
}

const struct nt_labels *rt_activities_labels(struct rt_activities *activities,
					     const struct rt_timeline_event *sampled)
{
	const __u64 *activity = activity_of(activities, sampled);

	if (!activity || !is_set(activity))
		return NULL;
	rt_buffer_clear(&activities->labels.bytes);
	nt_labels_add(&activities->labels, NT_LABEL_ACTIVITY, activity,
		      sizeof(__u64[RT_ACTIVITY_WORDS]));
	return &activities->labels;
}

void rt_activities_free(struct rt_activities *activities)
{
	rt_vector_free(&activities->moves);
	rt_dict_free(&activities->threads.dict);
	rt_buffer_free(&activities->labels.bytes);
}
