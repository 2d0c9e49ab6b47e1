// SPDX-License-Identifier: MIT
/*
 * Perf events with timers. Perf's clock for an ordinary user gives no sample in the kernel, and
 * none of a thread that lives for less than a period. Timers give both, but only one at each tick,
 * and only in a program that loads them and leaves them their signal. So they take the kernel's
 * time and each thread's first periods, and perf events all the rest.
 */
#include "user/profiler/samplers/paired.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "user/base/system.h"
#include "user/profiler/retain.h"
#include "user/profiler/samplers/timer_reader.h"
#include "user/profiler/timers/timers.h"

#define FEW_THREADS 1024

struct timed_thread {
	pid_t pid, tid;
	uint64_t since;
	int64_t early; /* how many more of its samples by perf the timers stand in for */
};

struct paired_sampler {
	struct rt_sampler base;
	struct rt_sampler *perf, *timers;
	char method[96];
	int64_t early_periods;
	rt_map(struct timed_thread) threads; /* by tid */
	uint32_t kept;			     /* by the last sweep */
};

static struct paired_sampler *sampler_of(struct rt_sampler *base)
{
	return (struct paired_sampler *)base;
}

static void note_thread(void *context, pid_t pid, pid_t tid, uint64_t time)
{
	struct paired_sampler *sampler = context;
	struct timed_thread *thread = rt_map_put(&sampler->threads, &tid, sizeof(tid));

	if (thread)
		*thread = (struct timed_thread){ pid, tid, time, sampler->early_periods };
}

static bool is_replaced(struct paired_sampler *sampler, const struct rt_timeline_event *sampled)
{
	struct timed_thread *thread =
		rt_map_find(&sampler->threads, &sampled->sample->tid, sizeof(pid_t));

	return thread && thread->pid == sampled->pid && sampled->time >= thread->since &&
	       thread->early-- > 0;
}

/* Perf events first, so that we have heard of every thread that they sampled. */
static uint64_t collect(struct rt_sampler *base, rt_timeline *timeline)
{
	struct paired_sampler *sampler = sampler_of(base);
	rt_timeline taken = { 0 };
	uint64_t lost;

	sampler->perf->processes = sampler->timers->processes = base->processes;
	lost = sampler->perf->ops->collect(sampler->perf, &taken);
	lost += sampler->timers->ops->collect(sampler->timers, timeline);
	rt_each(sampled, &taken) {
		if (is_replaced(sampler, sampled))
			free(sampled->sample);
		else
			lost += !rt_timeline_add(timeline, sampled);
	}
	rt_vector_free(&taken);
	if (sampler->threads.dict.count > 2 * sampler->kept + FEW_THREADS) {
		rt_map_retain(thread, &sampler->threads,
			      thread->early > 0 &&
				      (!tgkill(thread->pid, thread->tid, 0) || errno != ESRCH));
		sampler->kept = sampler->threads.dict.count;
	}
	return lost;
}

static int grant(struct rt_sampler *base, int fd, pid_t pid)
{
	return rt_timer_sampler.grant(sampler_of(base)->timers, fd, pid);
}

static void locate(struct rt_sampler *base, pid_t pid, int64_t offset)
{
	rt_timer_sampler.locate(sampler_of(base)->timers, pid, offset);
}

static void stop(struct rt_sampler *base)
{
	rt_perf_sampler.stop(sampler_of(base)->perf);
	rt_timer_sampler.stop(sampler_of(base)->timers);
}

static void close_sampler(struct rt_sampler *base)
{
	struct paired_sampler *sampler = sampler_of(base);

	rt_timer_sampler.close(sampler->timers);
	rt_perf_sampler.close(sampler->perf);
	rt_dict_free(&sampler->threads.dict);
	free(sampler);
}

static const struct rt_sampler_ops paired_sampler = {
	.collect = collect,
	.grant = grant,
	.locate = locate,
	.stop = stop,
	.close = close_sampler,
	.blind_spots =
		"perf events see no time in the kernel here, and timers none in an exec or exit, or where they are not loaded or lack " RT_TIMER_SIGNAL_NAME
		"; BPF sees it all",
};

struct rt_sampler *rt_pair_with_timers(struct rt_sampler *perf,
				       const struct rt_profiler_config *config)
{
	struct paired_sampler *sampler = calloc(1, sizeof(*sampler));
	struct rt_timer_partner partner = { note_thread, sampler };

	if (!sampler || rt_timer_reader_open(&sampler->timers, config, &partner)) {
		free(sampler);
		return perf;
	}
	snprintf(sampler->method, sizeof(sampler->method), "%s%s", perf->method, RT_METHOD_PAIRED);
	sampler->base = (struct rt_sampler){ &paired_sampler, .method = sampler->method };
	sampler->perf = perf;
	sampler->early_periods = rt_timer_early_periods((int64_t)(RT_SECOND / config->hz));
	return &sampler->base;
}
