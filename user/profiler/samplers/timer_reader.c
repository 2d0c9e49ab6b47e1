// SPDX-License-Identifier: MIT
/*
 * Reads the rings that timers.c writes: our own process's, or one for each process that
 * libringtrace-preload.so has asked a recorder for. Nothing in them is trusted.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/drain.h"
#include "ring/system.h"
#include "user/profiler/processes/processes.h"
#include "user/profiler/samplers/refusal.h"
#include "user/profiler/samplers/sampler.h"
#include "user/profiler/samplers/timer_audit.h"
#include "user/profiler/samplers/timer_threads.h"
#include "user/profiler/samplers/timers.h"

/* About a second of samples, 100 frames deep. */
#define RING_PER_CPU (256 << 10)
#define MAX_SPREAD (20 * RING_MS)

struct source {
	struct source *next;
	struct ring_set set;
	struct ring_reader reader;
	struct rt_timer_audit audit;
	pid_t pid;
	pid_t own_pid; /* in its namespace */
	uint64_t start;
	bool ended;
};

struct timer_sampler {
	struct rt_sampler base;
	struct rt_timer_auditor auditor;
	uint64_t period;
	struct source *sources; /* the oldest first */
	struct rt_timer_threads threads;
	bool has_signal, stopped, rings_in_use;
	struct ring_span span;

	pthread_mutex_t lock;
	struct source *newcomers;

	/* During a collection. */
	struct rt_timeline *timeline;
	uint64_t lost;
};

static struct timer_sampler *sampler_of(struct rt_sampler *base)
{
	return (struct timer_sampler *)base;
}

static void append(struct source **list, struct source *more)
{
	while (*list)
		list = &(*list)->next;
	*list = more;
}

static int grant(struct rt_sampler *base, int fd, pid_t pid)
{
	struct timer_sampler *sampler = sampler_of(base);
	struct ring_shape shape = { 1, MIN(sysconf(_SC_NPROCESSORS_ONLN), 256) * RING_PER_CPU,
				    RING_MIN_SIZE };
	struct source *source = calloc(1, sizeof(*source));
	int err = source ? ring_set_create(&source->set, &shape, fd) : -ENOMEM;

	if (err) {
		free(source);
		return err;
	}
	source->set.header->atomic = true;
	source->pid = source->own_pid = pid;
	source->start = ring_now();
	ring_reader_init(&source->reader, &source->set, 0);
	rt_timer_audit_start(&source->audit, &sampler->auditor, pid);
	pthread_mutex_lock(&sampler->lock);
	append(&sampler->newcomers, source);
	pthread_mutex_unlock(&sampler->lock);
	return 0;
}

static void pass_offset(struct source *source, pid_t pid, int64_t offset)
{
	for (; source; source = source->next)
		if (source->pid == pid)
			ring_store(&source->set.header->activity_offset, offset, RELAXED);
}

static void locate(struct rt_sampler *base, pid_t pid, int64_t offset)
{
	struct timer_sampler *sampler = sampler_of(base);

	pthread_mutex_lock(&sampler->lock);
	pass_offset(sampler->sources, pid, offset);
	pass_offset(sampler->newcomers, pid, offset);
	pthread_mutex_unlock(&sampler->lock);
}

static void free_source(struct timer_sampler *sampler, struct source *source)
{
	ring_store(&source->set.header->magic, 0, RELAXED);
	ring_bell_ring(&source->set.controls->waiting);
	if (!sampler->rings_in_use)
		ring_set_unmap(&source->set);
	free(source);
}

/*
 * One sample for each period, so that no reader has to know of weights. They follow the signal,
 * as the trace is closed to what came before it.
 */
static void spread(struct timer_sampler *sampler, struct rt_sample *sample, uint64_t periods)
{
	size_t size = sizeof(*sample) +
		      (sample->user_depth + sample->activity_words) * sizeof(*sample->frames);
	uint64_t step = MIN(sampler->period, MAX_SPREAD / MAX(periods, 1));

	rt_processes_expect(sampler->base.processes, sample);
	for (; periods && rt_sampler_deliver(sampler->timeline, sample, size, 0); periods--)
		sample->time += step;
	sampler->lost += periods;
}

/* Those that were spread past @time belong to the program that ran until then. */
static void pull_back(struct rt_timeline *timeline, pid_t pid, uint64_t time)
{
	struct rt_happening *all = rt_timeline_begin(timeline);

	for (size_t i = 0; i < rt_timeline_count(timeline); i++)
		if (all[i].kind == RT_SAMPLED && all[i].pid == pid && all[i].time > time &&
		    all[i].sample->kind == RT_SAMPLE_CPU)
			all[i].time = time;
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
	out.sample = (struct rt_sample){
		.time = entry->time,
		.pid = source->pid,
		.tid = tid == source->own_pid ? source->pid : tid,
		.cpu = taken.cpu,
		.activity_words = RT_ACTIVITY_WORDS,
		.user_depth = (size - head) / sizeof(*taken.frames),
	};
	memcpy(out.sample.thread_name, taken.thread_name, RT_NAME_SIZE - 1);
	memcpy(out.sample.frames, taken.frames, size - head);
	memcpy(out.sample.frames + out.sample.user_depth, taken.activity, sizeof(taken.activity));
	taken.periods = MIN(taken.periods, most + 1);
	source->audit.sampled += taken.periods * sampler->period;
	spread(sampler, &out.sample, taken.periods);
}

/* The process waits until we have read this, so /proc still shows it. */
static void take_notice(struct timer_sampler *sampler, struct source *source,
			const struct ring_entry *entry)
{
	uint32_t record = ring_tag_schema(entry->tag);

	if (record == RT_TIMER_GOODBYE)
		source->audit.exiting = true;
	else
		source->own_pid = (pid_t)ring_tag_tid(entry->tag);
	if (record == RT_TIMER_REFUSAL)
		rt_timer_audit_refused(&source->audit);
	rt_processes_introduce(sampler->base.processes, source->pid);
}

/* A process that asks for a second ring has exec'd. */
static bool is_replaced(const struct source *source, const struct source *newcomers)
{
	while (newcomers && (newcomers == source || newcomers->pid != source->pid ||
			     newcomers->start < source->start))
		newcomers = newcomers->next;
	return newcomers;
}

static void read_source(struct timer_sampler *sampler, struct source *source,
			const struct ring_span *span)
{
	struct ring_entry entry;
	uint64_t dropped;

	ring_read_begin(&source->reader, source->ended);
	while (ring_read_next(&source->reader, span, &entry)) {
		entry.time = MAX(entry.time, span->from.ns);
		if (ring_tag_schema(entry.tag) == RT_TIMER_SAMPLE)
			take_sample(sampler, source, &entry);
		else
			take_notice(sampler, source, &entry);
	}
	if (!sampler->stopped || source->pid != getpid())
		rt_timer_audit_search(&source->audit);
	dropped = ring_read_end(&source->reader);
	source->audit.sampled += dropped * sampler->period;
	sampler->lost += dropped;
	if (source->ended) {
		pull_back(sampler->timeline, source->pid, span->to.ns);
		sampler->lost += rt_timer_audit_end(&source->audit);
	}
}

static uint64_t collect(struct rt_sampler *base, struct rt_timeline *timeline)
{
	struct timer_sampler *sampler = sampler_of(base);

	sampler->timeline = timeline;
	sampler->lost = 0;
	pthread_mutex_lock(&sampler->lock);
	for (struct source *source = sampler->newcomers; source; source = source->next)
		source->ended = is_replaced(source, sampler->newcomers);
	for (struct source *source = sampler->sources; source; source = source->next)
		source->ended = is_replaced(source, sampler->newcomers);
	append(&sampler->sources, sampler->newcomers);
	sampler->newcomers = NULL;
	pthread_mutex_unlock(&sampler->lock);

	ring_span_advance(&sampler->span);
	for (struct source **link = &sampler->sources, *source; (source = *link);) {
		source->ended |= !rt_timer_audit_update(&source->audit) || sampler->stopped;
		read_source(sampler, source, &sampler->span);
		if (source->ended) {
			*link = source->next;
			free_source(sampler, source);
		} else {
			link = &source->next;
		}
	}
	return sampler->lost;
}

static void stop(struct rt_sampler *base)
{
	struct timer_sampler *sampler = sampler_of(base);

	rt_timer_threads_stop(&sampler->threads);
	if (sampler->has_signal)
		sampler->rings_in_use = !rt_timers_stop();
	sampler->has_signal = false;
	sampler->stopped = true;
}

static void close_sampler(struct rt_sampler *base)
{
	struct timer_sampler *sampler = sampler_of(base);

	stop(base);
	append(&sampler->sources, sampler->newcomers);
	for (struct source *source = sampler->sources, *next; source; source = next) {
		next = source->next;
		free_source(sampler, source);
	}
	free(sampler);
}

static int sample_ourselves(struct timer_sampler *sampler)
{
	/* Nobody hears it, as the flusher comes often enough. */
	static uint32_t bell;
	int err = grant(&sampler->base, -1, getpid());
	struct ring_set *set;

	if (err)
		return err;
	set = &sampler->newcomers->set;
	madvise(set->header, set->size, MADV_DONTFORK);
	err = rt_timers_start(set, &bell, sampler->period);
	sampler->has_signal = !err;
	return err ?: rt_timer_threads_start(&sampler->threads);
}

static int refuse(int err, char *why)
{
	if (err == -EBUSY)
		return rt_refuse(
			err, why,
			"timers are left out, as the program has its own handler for " RT_TIMER_SIGNAL_NAME);
	if (err == -EALREADY)
		return rt_refuse(err, why, "timers serve one session at a time");
	return rt_refuse(err, why, "timers fail too (%s)",
			 strerrordesc_np(-err) ?: "unknown error");
}

static int open_sampler(struct rt_sampler **out, const struct rt_profiler_config *config,
			char why[RT_WHY_SIZE])
{
	struct timer_sampler *sampler = calloc(1, sizeof(*sampler));
	int err;

	if (!sampler)
		return refuse(-ENOMEM, why);
	sampler->base.ops = &rt_timer_sampler;
	sampler->base.method = "timers on " RT_TIMER_SIGNAL_NAME;
	sampler->auditor.config = config;
	sampler->period = RING_SECOND / config->hz;
	pthread_mutex_init(&sampler->lock, NULL);
	ring_span_advance(&sampler->span);
	err = config->scope == RT_SCOPE_SELF ? sample_ourselves(sampler) : 0;
	if (err) {
		close_sampler(&sampler->base);
		return refuse(err, why);
	}
	*out = &sampler->base;
	return 0;
}

const struct rt_sampler_ops rt_timer_sampler = {
	.open = open_sampler,
	.collect = collect,
	.grant = grant,
	.locate = locate,
	.stop = stop,
	.close = close_sampler,
};
