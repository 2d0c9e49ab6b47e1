// SPDX-License-Identifier: MIT
/*
 * Samples with plain perf events, which a user may open on their own processes. Each thread has a
 * clock for each CPU, and hands them down. A sample carries 32 KB of stack and the rings may hold
 * only a few, so a thread of ours empties them as they fill.
 */
#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/host.h"
#include "user/profiler/perf_listener.h"
#include "user/profiler/samplers/perf_sample.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/samplers/sampler.h"

#define MAX_RING (2 << 20)
#define MIN_RING (32 << 10)
#define ALL_RINGS (32 << 20) /* unless that leaves too few samples in each */
#define FEWEST_SAMPLES 8
#define MAX_WAITING (32 << 20) /* bytes of samples, while the flusher is held up */

struct perf_sampler {
	struct rt_sampler base;
	struct perf_event_attr attr;
	int64_t time_offset;

	struct rt_perf_listener listener; /* its lock guards the rest */
	rt_timeline taken;
	size_t waiting;
	uint64_t dropped;
	bool overflowed; /* so the kernel may have dropped some */
	uint64_t kernel_dropped;
	union rt_sample_room room;
};

static void take_record(void *context, const struct perf_event_header *record)
{
	struct perf_sampler *sampler = context;
	size_t size;

	if (record->type != PERF_RECORD_SAMPLE)
		return;
	size = rt_perf_sample_decode(&sampler->room, record, &sampler->attr);
	if (sampler->waiting < MAX_WAITING &&
	    rt_sampler_deliver(&sampler->taken, &sampler->room.sample, size, sampler->time_offset))
		sampler->waiting += size;
	else
		sampler->dropped++;
}

static void read_rings(void *context)
{
	struct perf_sampler *sampler = context;

	sampler->overflowed |= !rt_perf_listener_read(&sampler->listener, take_record, sampler);
}

/* PERF_RECORD_LOST would come only with a later sample. */
static uint64_t ask_for_loss(struct perf_sampler *sampler)
{
	uint64_t before = sampler->kernel_dropped;
	struct {
		uint64_t count, lost;
	} value;

	sampler->kernel_dropped = 0;
	rt_each(fd, &sampler->listener.events)
		if (read(*fd, &value, sizeof(value)) == sizeof(value))
			sampler->kernel_dropped += value.lost;
	return sampler->kernel_dropped - before;
}

static uint64_t collect(struct rt_sampler *base, rt_timeline *timeline)
{
	struct perf_sampler *sampler = (struct perf_sampler *)base;
	uint64_t lost;
	bool overflowed;

	pthread_mutex_lock(&sampler->listener.lock);
	read_rings(sampler);
	lost = sampler->dropped + rt_count(&sampler->taken) + rt_count(timeline);
	rt_timeline_move(timeline, &sampler->taken);
	lost -= rt_count(timeline);
	overflowed = sampler->overflowed;
	sampler->dropped = sampler->waiting = sampler->overflowed = 0;
	pthread_mutex_unlock(&sampler->listener.lock);
	return lost + (overflowed ? ask_for_loss(sampler) : 0);
}

/* As large as the limits on locked memory allow, and alike on every CPU. */
static int open_rings(struct perf_sampler *sampler)
{
	size_t size = MAX_RING, cpus = sysconf(_SC_NPROCESSORS_ONLN);
	int err = -ENOMEM;

	while (size * cpus > ALL_RINGS && size > FEWEST_SAMPLES * (size_t)RT_MAX_STACK_COPY)
		size /= 2;
	for (; err == -ENOMEM && size >= MAX(MIN_RING, (size_t)getpagesize()); size /= 2) {
		rt_perf_listener_close_rings(&sampler->listener);
		sampler->attr.sample_stack_user =
			MIN(sampler->attr.sample_stack_user, size / FEWEST_SAMPLES);
		err = rt_perf_listener_add_rings(&sampler->listener, size);
	}
	return err;
}

static void list_thread(void *tids, pid_t pid, pid_t tid)
{
	(void)pid;
	rt_put(tids, &tid, sizeof(tid));
}

/* All are listed first, or one that has just inherited its clocks would be given more. */
static int open_events(struct perf_sampler *sampler, const struct rt_profiler_config *config)
{
	rt_vector(pid_t) tids = { 0 };
	int err = rt_proc_threads(config->pid, config->scope != RT_SCOPE_SELF, list_thread,
				  &tids.bytes);

	rt_each(tid, &tids) {
		rt_each(ring, &sampler->listener.rings) {
			if (!err)
				err = rt_perf_listener_add_event(
					&sampler->listener,
					rt_host_perf_event(sampler->attr, *tid, ring->cpu, -1),
					ring);
		}
		if (err == -ESRCH)
			err = 0;
	}
	err = err ?: tids.bytes.failed ? -ENOMEM : rt_count(&sampler->listener.events) ? 0 : -ESRCH;
	rt_vector_free(&tids);
	return err;
}

static bool may_sample_kernel(void)
{
	int fd = rt_host_perf_event((struct perf_event_attr){ .disabled = 1 }, 0, -1, -1);

	close(fd);
	return fd >= 0;
}

static void choose_events(struct perf_sampler *sampler, const struct rt_profiler_config *config)
{
	static const char *const methods[2][2] = {
		{ "perf events, stack copies", "perf events, stack copies, user mode only" },
		{ "perf events, frame pointers", "perf events, frame pointers, user mode only" },
	};
	bool held = config->scope == RT_SCOPE_COMMAND, by_pointers = config->unwind == RT_UNWIND_FP;

	sampler->attr = (struct perf_event_attr){
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = RT_SECOND / config->hz,
		.read_format = PERF_FORMAT_LOST,
		.disabled = held,
		.enable_on_exec = held,
		.inherit = 1,
		.inherit_thread = config->scope == RT_SCOPE_SELF,
		.exclude_kernel = !may_sample_kernel(),
	};
	rt_perf_sample_ask(&sampler->attr, !by_pointers);
	sampler->base.method = methods[by_pointers][sampler->attr.exclude_kernel];
	sampler->base.user_only = sampler->attr.exclude_kernel;
}

static int start(struct rt_sampler *base, const struct rt_profiler_config *config, char *why)
{
	struct perf_sampler *sampler = (struct perf_sampler *)base;
	int err;

	choose_events(sampler, config);
	base->blind_spots =
		"perf events miss threads that are shorter than a period, and time in the kernel unless kernel.perf_event_paranoid is at most 1; BPF does not";
	sampler->time_offset = rt_host_time_offset();
	sampler->listener = (struct rt_perf_listener){ .woken = read_rings, .context = sampler };
	err = rt_perf_listener_open(&sampler->listener) ?: open_rings(sampler);
	err = err ?: rt_perf_listener_start(&sampler->listener, "ringtrace-perf");
	err = err ?: open_events(sampler, config);
	return err ? rt_refuse_perf(err, config, why) : 0;
}

static void stop(struct rt_sampler *base)
{
	rt_each(fd, &((struct perf_sampler *)base)->listener.events)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
}

static void close_sampler(struct rt_sampler *base)
{
	struct perf_sampler *sampler = (struct perf_sampler *)base;

	rt_perf_listener_close(&sampler->listener);
	rt_timeline_free(&sampler->taken);
	free(sampler);
}

const struct rt_sampler_ops rt_perf_sampler = {
	.size = sizeof(struct perf_sampler),
	.start = start,
	.collect = collect,
	.stop = stop,
	.close = close_sampler,
};
