// SPDX-License-Identifier: MIT
/*
 * Reads the rings that timers.c writes: our own process's, or one for each process that
 * libringtrace-preload.so has asked a recorder for. Nothing in them is trusted. Where timers
 * work beside perf events, this sampler holds that one too.
 */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/drain.h"
#include "user/base/proc_stat.h"
#include "user/base/system.h"
#include "user/profiler/processes/processes.h"
#include "user/profiler/rows/rows.h"
#include "user/profiler/samplers/early.h"
#include "user/profiler/samplers/our_threads.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/samplers/sampler.h"
#include "user/profiler/samplers/timer_self.h"
#include "user/profiler/timers/timers.h"

/* About a second of samples, 100 frames deep. */
#define RING_PER_CPU (256 << 10)
#define MAX_SPREAD (20 * RT_MS)

struct source {
	struct source *next;
	struct ring_set set;
	struct ring_reader reader;
	pid_t pid;
	pid_t own_pid; /* in its namespace */
	uint64_t start;
	bool ended, refused;
};

struct timer_sampler {
	struct rt_sampler base;
	char method[96];
	uint64_t period;
	struct rt_early early;
	bool has_signal, stopped, rings_in_use;
	struct ring_span span;

	pthread_mutex_t lock;
	struct source *sources; /* the oldest first */

	/* During a collection. */
	rt_timeline *timeline;
	uint64_t lost;
};

static int grant(struct rt_sampler *base, int fd, pid_t pid)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;
	struct ring_shape shape = { 1, MIN(sysconf(_SC_NPROCESSORS_ONLN), 256) * RING_PER_CPU,
				    .spare_size = RING_MIN_SIZE };
	struct source *source = calloc(1, sizeof(*source)), **link;
	int err = source ? ring_set_create(&source->set, &shape, fd) : -ENOMEM;

	if (err) {
		free(source);
		return err;
	}
	source->set.header->atomic = true;
	source->set.header->blind = !base->perf;
	source->pid = source->own_pid = pid;
	source->start = rt_now();
	ring_reader_init(&source->reader, &source->set, 0);
	pthread_mutex_lock(&sampler->lock);
	/* A process that asks for a second ring has exec'd. */
	for (link = &sampler->sources; *link; link = &(*link)->next)
		(*link)->ended |= (*link)->pid == pid;
	*link = source;
	pthread_mutex_unlock(&sampler->lock);
	return 0;
}

static void locate(struct rt_sampler *base, pid_t pid, int64_t offset)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;

	pthread_mutex_lock(&sampler->lock);
	for (struct source *source = sampler->sources; source; source = source->next)
		if (source->pid == pid)
			rt_atomic_store(&source->set.header->activity_offset, offset, RELAXED);
	pthread_mutex_unlock(&sampler->lock);
}

static void free_source(struct timer_sampler *sampler, struct source *source)
{
	rt_atomic_store(&source->set.header->magic, 0, RELAXED);
	rt_bell_ring(&source->set.header->showing);
	if (!sampler->rings_in_use)
		ring_set_unmap(&source->set);
	free(source);
}

/*
 * One sample for each period, so that no reader has to know of weights. They follow the signal,
 * as no row may be older than those written.
 */
static void spread(struct timer_sampler *sampler, struct rt_sample *sample, uint64_t periods,
		   const __u64 *notes, size_t note_words)
{
	size_t size = sizeof(*sample) +
		      (sample->user_depth + sample->activity_words) * sizeof(*sample->frames);
	uint64_t step = MIN(sampler->period, MAX_SPREAD / MAX(periods, 1));

	rt_processes_expect(sampler->base.processes, sample);
	for (; periods && rt_sampler_deliver(sampler->timeline, sample, size, 0); periods--) {
		rt_processes_take_libraries(sampler->base.processes, sample, notes, note_words);
		sample->time += step;
	}
	sampler->lost += periods;
}

/* Samples that were spread past @time belong to the program that ran until then. */
static void pull_back(rt_timeline *timeline, pid_t pid, uint64_t time)
{
	rt_each(event, timeline)
		if (event->pid == pid && event->time > time &&
		    (event->kind == RT_LOADED ||
		     (event->kind == RT_SAMPLED && event->sample->kind == RT_SAMPLE_CPU)))
			event->time = time;
}

/* In a nested PID namespace, only the first thread's id is the one that perf events have. */
static bool is_known_outside(const struct source *source, pid_t tid)
{
	return source->own_pid == source->pid || tid == source->own_pid;
}

static pid_t outer_tid(const struct source *source, pid_t tid)
{
	return tid == source->own_pid ? source->pid : tid;
}

static void take_sample(struct timer_sampler *sampler, struct source *source,
			const struct ring_entry *entry)
{
	size_t size = ring_tag_size(entry->tag), head = offsetof(struct rt_timer_sample, frames);
	uint64_t most =
		(entry->time - MIN(entry->time, source->start) + MAX_SPREAD) / sampler->period;
	pid_t tid = (pid_t)ring_tag_tid(entry->tag);
	struct rt_timer_sample taken;
	union {
		struct rt_sample sample;
		char room[sizeof(struct rt_sample) + sizeof(taken.frames) + sizeof(taken.activity)];
	} out;

	if (size < head || size > sizeof(taken)) {
		sampler->lost++;
		return;
	}
	memcpy(&taken, entry->payload, size);
	taken.note_words = MIN(taken.note_words, (size - head) / sizeof(*taken.frames));
	size = MIN(size - taken.note_words * sizeof(*taken.frames),
		   head + sizeof(__u64[RT_USER_FRAMES + 1]));
	if (taken.early && !is_known_outside(source, tid))
		return;
	out.sample = (struct rt_sample){
		.time = entry->time,
		.pid = source->pid,
		.tid = outer_tid(source, tid),
		.cpu = taken.cpu,
		.activity_words = RT_ACTIVITY_WORDS,
		.user_depth = (size - head) / sizeof(*taken.frames),
	};
	memcpy(out.sample.thread_name, taken.thread_name, RT_NAME_SIZE - 1);
	memcpy(out.sample.frames, taken.frames, size - head);
	memcpy(out.sample.frames + out.sample.user_depth, taken.activity, sizeof(taken.activity));
	spread(sampler, &out.sample, MIN(taken.periods, most + 1),
	       taken.frames + out.sample.user_depth, taken.note_words);
}

static void take_notice(struct timer_sampler *sampler, struct source *source,
			const struct ring_entry *entry)
{
	uint32_t record = ring_tag_schema(entry->tag);
	pid_t tid = (pid_t)ring_tag_tid(entry->tag);

	if (record == RT_TIMER_HELLO || record == RT_TIMER_REFUSAL)
		source->own_pid = tid;
	if (record == RT_TIMER_FUNCTION)
		rt_descriptions_take(&sampler->base.processes->rows->descriptions, source->pid,
				     entry->payload, ring_tag_size(entry->tag));
	source->refused |= record == RT_TIMER_REFUSAL;
	if (record == RT_TIMER_THREAD && is_known_outside(source, tid))
		rt_early_note(&sampler->early,
			      (struct rt_timed_thread){
				      source->pid, outer_tid(source, tid), entry->time,
				      rt_timer_early_periods((int64_t)sampler->period) });
}

static void read_source(struct timer_sampler *sampler, struct source *source,
			const struct ring_span *span)
{
	uint32_t *showing = &source->set.header->showing;
	bool shows = rt_atomic_load(showing, ACQUIRE);
	struct ring_entry entry;

	ring_read_begin(&source->reader, source->ended);
	while (ring_read_next(&source->reader, span, &entry)) {
		entry.time = MAX(entry.time, span->from.ns);
		if (ring_tag_schema(entry.tag) == RT_TIMER_SAMPLE)
			take_sample(sampler, source, &entry);
		else
			take_notice(sampler, source, &entry);
	}
	sampler->lost += ring_read_end(&source->reader);
	/* The process waits in rt_handover_show(), so /proc still has it. */
	if (shows) {
		rt_processes_introduce(sampler->base.processes, source->pid);
		rt_bell_ring(showing);
	}
	if (source->ended)
		pull_back(sampler->timeline, source->pid, span->to.ns);
}

static uint64_t collect(struct rt_sampler *base, rt_timeline *timeline)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;
	rt_timeline by_perf = { 0 };

	sampler->timeline = timeline;
	/* Perf events first, so that we have heard of every thread that they sampled. */
	sampler->lost = base->perf ? rt_perf_sampler.collect(base->perf, &by_perf) : 0;
	pthread_mutex_lock(&sampler->lock);
	ring_span_advance(&sampler->span);
	for (struct source **link = &sampler->sources, *source; (source = *link);) {
		source->ended |=
			sampler->stopped || !rt_time(rt_cpu_clock(source->pid, RT_PROCESS_TIME));
		read_source(sampler, source, &sampler->span);
		if (source->ended) {
			*link = source->next;
			free_source(sampler, source);
		} else {
			link = &source->next;
		}
	}
	pthread_mutex_unlock(&sampler->lock);
	return sampler->lost + rt_early_filter(&sampler->early, timeline, &by_perf);
}

static void stop(struct rt_sampler *base)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;

	if (base->perf)
		rt_perf_sampler.stop(base->perf);
	if (sampler->has_signal && !sampler->stopped)
		sampler->rings_in_use = !rt_timer_self_stop();
	sampler->stopped = true;
}

static void close_sampler(struct rt_sampler *base)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;

	stop(base);
	for (struct source *source = sampler->sources, *next; source; source = next) {
		next = source->next;
		free_source(sampler, source);
	}
	if (base->perf)
		rt_perf_sampler.close(base->perf);
	rt_dict_free(&sampler->early.threads.dict);
	free(sampler);
}

static bool has_signal(pid_t tid, const char *set)
{
	return rt_status_read(tid, set, 16).last >> (RT_TIMER_SIGNAL - 1) & 1;
}

/* Our own threads take no signals. */
static void find_blocker(void *cause, pid_t pid, pid_t tid)
{
	char name[RT_NAME_SIZE];

	if (!*(char *)cause && has_signal(tid, "SigPnd") && has_signal(tid, "SigBlk") &&
	    !rt_proc_name(pid, tid, name) && !rt_is_our_thread(pid, tid))
		snprintf(cause, RT_CAUSE_SIZE, "its thread %d (%s) blocks " RT_TIMER_SIGNAL_NAME,
			 tid, name);
}

static void explain(struct rt_sampler *base, pid_t pid, char cause[RT_CAUSE_SIZE])
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;

	if (base->perf)
		return;
	pthread_mutex_lock(&sampler->lock);
	for (const struct source *each = sampler->sources; each; each = each->next)
		if (each->pid == pid && each->refused)
			snprintf(cause, RT_CAUSE_SIZE,
				 "it has its own handler for " RT_TIMER_SIGNAL_NAME);
	pthread_mutex_unlock(&sampler->lock);
	if (pid == getpid() && !sampler->stopped && !rt_timers_have_signal())
		snprintf(cause, RT_CAUSE_SIZE, "it took over " RT_TIMER_SIGNAL_NAME);
	rt_proc_threads(pid, false, find_blocker, cause);
}

static void describe(struct timer_sampler *sampler)
{
	struct rt_sampler *base = &sampler->base;

	base->method = "timers on " RT_TIMER_SIGNAL_NAME;
	base->blind_spots =
		"timers miss the start and end of each process, one that cannot load the timers, and one that took over or blocked " RT_TIMER_SIGNAL_NAME
		"; BPF does not";
	if (!base->perf)
		return;
	snprintf(sampler->method, sizeof(sampler->method), "%s" RT_METHOD_PAIRED,
		 base->perf->method);
	base->method = sampler->method;
	base->blind_spots =
		"perf events see no time in the kernel here, and timers none in an exec or exit, or where they are not loaded or lack " RT_TIMER_SIGNAL_NAME
		"; BPF sees it all";
}

static int start(struct rt_sampler *base, const struct rt_profiler_config *config, char *why)
{
	struct timer_sampler *sampler = (struct timer_sampler *)base;
	int err = 0;

	describe(sampler);
	sampler->period = RT_SECOND / config->hz;
	pthread_mutex_init(&sampler->lock, NULL);
	ring_span_advance(&sampler->span);
	if (config->scope == RT_SCOPE_SELF)
		err = grant(base, -1, getpid())
			      ?: rt_timer_self_start(&sampler->sources->set, sampler->period,
						     &sampler->has_signal);
	if (err == -EBUSY)
		return rt_refuse(
			err, why,
			"timers are left out, as the program has its own handler for " RT_TIMER_SIGNAL_NAME);
	if (err == -EALREADY)
		return rt_refuse(err, why, "timers serve one session at a time");
	return err ? rt_refuse(err, why, "timers fail too (%s)",
			       strerrordesc_np(-err) ?: "unknown error")
		   : 0;
}

const struct rt_sampler_ops rt_timer_sampler = {
	.size = sizeof(struct timer_sampler),
	.start = start,
	.collect = collect,
	.grant = grant,
	.locate = locate,
	.stop = stop,
	.close = close_sampler,
	.explain = explain,
};
