// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/early.h"

#include <errno.h>
#include <signal.h>

#include "user/profiler/retain.h"

#define FEW_THREADS 1024

void rt_early_note(struct rt_early *early, struct rt_timed_thread thread)
{
	struct rt_timed_thread *place = rt_map_put(&early->threads, &thread.tid, sizeof(pid_t));

	if (place)
		*place = thread;
}

static bool is_replaced(struct rt_early *early, const struct rt_timeline_event *sampled)
{
	struct rt_timed_thread *thread =
		rt_map_find(&early->threads, &sampled->sample->tid, sizeof(pid_t));

	return thread && thread->pid == sampled->pid && sampled->time >= thread->since &&
	       thread->early-- > 0;
}

uint64_t rt_early_filter(struct rt_early *early, rt_timeline *timeline, rt_timeline *taken)
{
	uint64_t lost = 0;

	rt_each(sampled, taken) {
		if (is_replaced(early, sampled))
			free(sampled->sample);
		else
			lost += !rt_timeline_add(timeline, sampled);
	}
	rt_vector_free(taken);
	if (early->threads.dict.count > 2 * early->kept + FEW_THREADS) {
		rt_map_retain(thread, &early->threads,
			      thread->early > 0 &&
				      (!tgkill(thread->pid, thread->tid, 0) || errno != ESRCH));
		early->kept = early->threads.dict.count;
	}
	return lost;
}
