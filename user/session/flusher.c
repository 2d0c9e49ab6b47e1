// SPDX-License-Identifier: MIT
#include "user/session/flusher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "user/session/descriptors.h"
#include "user/session/log.h"
#include "user/session/options.h"

/* The longest that an event waits in a ring. A ring that fills up wakes us sooner. */
#define PERIOD (50 * RING_MS)
/* While only samples come, whose cost is mostly that of waking up and writing. */
#define SAMPLES_PERIOD (85 * RING_MS)
#define FLUSH_PERIOD RING_MS
#define CHORE_PERIOD RING_SECOND

static bool stopping(struct rt_session *session)
{
	return ring_load(&session->stopping, ACQUIRE);
}

struct key {
	const char *name;
	char value[RT_WHY_SIZE + 32];
};

static struct nt_key number_key(struct key *key, unsigned long value)
{
	snprintf(key->value, sizeof(key->value), "%lu", value);
	return (struct nt_key){ key->name, key->value };
}

/* Names a fast path, or the fallback and its cause. */
static struct nt_key path_key(struct key *key, const char *fast, const char *slow, const char *why)
{
	if (!why)
		return (struct nt_key){ key->name, fast };
	snprintf(key->value, sizeof(key->value), "%s: %s", slow, why);
	rt_log(RINGTRACE_INFO, "%s falls back to %s", fast, key->value);
	return (struct nt_key){ key->name, key->value };
}

static int open_writer(struct rt_session *session)
{
#define KEY(text) (&(struct key){ .name = (text) })
	const struct rt_profile_source *profile = &session->profile;
	const struct ringtrace_options *options = &session->config.options;
	bool many = session->config.scope >= RT_SCOPE_CGROUP;
	char none[RT_WHY_SIZE + 8];
	const struct nt_key keys[] = {
		number_key(KEY("ProcessId"), session->config.pid),
		number_key(KEY("HardwareThreadCount"), get_nprocs()),
		number_key(KEY("SystemPageSize"), getpagesize()),
		{ "ringtrace.Version", RINGTRACE_VERSION },
		{ "ringtrace.Program", session->config.program },
		path_key(KEY("ringtrace.Rings"), "rseq", "atomic", session->why_no_rseq),
		path_key(KEY("ringtrace.Clock"), RING_COUNTER_NAME, "monotonic",
			 session->why_no_counter),
		path_key(KEY("ringtrace.Writes"), "io_uring", "plain", session->sink.why_plain),
		{ "ringtrace.Sampler", *profile->method ? profile->method : none },
		number_key(KEY("ringtrace.SampleHz"), *profile->method ? options->sample_hz : 0),
	};
	struct nt_header header = session->header;
	int err;
#undef KEY

	snprintf(none, sizeof(none), rt_options_sample(options) ? "none: %s" : "none",
		 profile->why);
	/* A trace of many processes has no ProcessId. */
	header.keys = keys + many;
	header.key_count = sizeof(keys) / sizeof(*keys) - many;
	err = nt_writer_open(&session->writer, &header, rt_sink_write, &session->sink);
	return err ? rt_fail(err, "cannot start the trace: %s", rt_strerror(err)) : 0;
}

static void publish(struct rt_session *session, int err)
{
	struct nt_totals totals = rt_sink_totals(&session->sink);

	pthread_mutex_lock(&session->lock);
	if (session->config.parent_lost && !*session->status.path)
		__atomic_fetch_add(session->config.parent_lost,
				   totals.lost - session->status.stats.lost, __ATOMIC_RELAXED);
	session->status.error = err ?: session->sink.queue.error;
	session->status.stats = (struct ringtrace_stats){
		.size = sizeof(struct ringtrace_stats),
		.events = totals.events,
		.samples = session->profile.output.samples,
		.lost = totals.lost,
		.bytes = totals.bytes,
	};
	pthread_mutex_unlock(&session->lock);
}

static int open_sink(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	struct rt_sink *sink = &session->sink;
	int fd;

	if (!config->queue_size)
		return rt_sink_open(sink, config->options.output, config->parent_lost);
	fd = fcntl(config->connection, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return rt_fail(-errno, "cannot keep a connection: %s; raise the limit on files",
			       rt_strerror(-errno));
	return rt_sink_open_connection(sink, config->options.output, fd, config->queue_size);
}

static int open_outputs(struct rt_session *session)
{
	struct rt_sink *sink = &session->sink;
	int err;

	/* First, so that a refusal spares the earlier trace. An ending child has nothing to sample.
	 */
	err = stopping(session) ? 0 : rt_profile_source_open(&session->profile);
	err = err ?: open_sink(session);
	if (err)
		return err;
	/* A file that takes no header is an error of the start; a pipe may be slow to take it. */
	err = open_writer(session) ?: sink->queue.seekable ? rt_sink_flush(sink) : 0;
	if (err) {
		if (session->writer)
			nt_writer_close(session->writer);
		session->writer = NULL;
		rt_sink_close(sink);
		return err;
	}
	pthread_mutex_lock(&session->lock);
	memcpy(session->status.method, session->profile.method, RT_METHOD_SIZE);
	session->status.is_file = sink->queue.seekable;
	memcpy(session->status.path, sink->path, sizeof(sink->path));
	pthread_mutex_unlock(&session->lock);
	return 0;
}

static void adopt_newcomers(struct rt_session *session)
{
	pthread_mutex_lock(&session->lock);
	while (session->newcomers) {
		struct rt_ring_source *source = session->newcomers;

		session->newcomers = source->next;
		source->next = session->sources;
		session->sources = source;
	}
	pthread_mutex_unlock(&session->lock);
}

/* Writes all that happened up to now. Returns how long until the next pass. */
static uint64_t drain(struct rt_session *session, bool last)
{
	uint64_t now, period = PERIOD;
	bool dozes = true;

	/* In this order, a source that we miss holds nothing from before the span's end. */
	ring_span_advance(&session->span);
	adopt_newcomers(session);
	now = session->span.to.ns;
	for (struct rt_ring_source **link = &session->sources, *source; (source = *link);) {
		source->ended |= last;
		rt_ring_source_drain(source, session->writer, &session->profile, &session->span);
		dozes &= source->dozes;
		period = MIN(period, source->patience);
		if (source->ended && !last) {
			*link = source->next;
			rt_session_drop_source(session, source);
		} else {
			link = &source->next;
		}
	}
	if (rt_profile_source_drain(&session->profile, session->writer, now, last) < now) {
		nt_writer_flush(session->writer);
		return period;
	}
	nt_writer_checkpoint(session->writer, now, !session->sink.queue.seekable);
	return !dozes ? period : *session->profile.method ? SAMPLES_PERIOD : CHORE_PERIOD;
}

static void find_ended(struct rt_session *session)
{
	for (struct rt_ring_source *source = session->sources; source; source = source->next)
		source->ended = rt_ring_source_returned(source);
}

/* Sleeps for @ns at most, then does what is due. */
static void rest(struct rt_session *session, uint64_t ns, uint64_t *next_chore)
{
	if (!stopping(session))
		ring_bell_sleep(session->bell, ns);
	ring_bell_arm(session->bell);
	if (ring_now() < *next_chore)
		return;
	if (session->config.chore)
		session->config.chore();
	else
		find_ended(session);
	*next_chore = ring_now() + (session->config.chore ? CHORE_PERIOD : PERIOD);
}

static void tell_flushed(struct rt_session *session, uint32_t flushes)
{
	if (flushes == session->flushes_done || rt_queue_busy(&session->sink.queue))
		return;
	ring_store(&session->flushes_done, flushes, RELEASE);
	ring_bell_ring(session->config.progress);
}

/* Most children exec or exit at once, so they open nothing until there is something to write. */
static bool await_first_event(struct rt_session *session, uint64_t *next_chore)
{
	for (;;) {
		uint32_t flushes = ring_load(&session->flushes_asked, ACQUIRE);
		bool last = stopping(session);

		if (rt_ring_source_used(session->sources))
			return true;
		if (last)
			return false;
		tell_flushed(session, flushes);
		rest(session, PERIOD, next_chore);
		if (session->profile.ops && !stopping(session))
			return true;
	}
}

static void run(struct rt_session *session, uint64_t next_chore)
{
	while (!stopping(session)) {
		uint32_t flushes = ring_load(&session->flushes_asked, ACQUIRE);
		uint64_t due, ns;

		/* First too, so that a queue which has emptied starts over at its warm end. */
		rt_sink_pump(&session->sink);
		due = drain(session, false);
		due += session->span.to.ns;
		/* A socket holds too little to keep its reader busy while we sleep. */
		while (rt_sink_feed(&session->sink) && ring_load(session->bell, RELAXED) &&
		       ring_now() < due)
			continue;
		ns = rt_sink_pump(&session->sink);
		publish(session, 0);
		tell_flushed(session, flushes);
		if (flushes != session->flushes_done && ns == UINT64_MAX)
			ns = FLUSH_PERIOD;
		rest(session, MIN(ns, due - MIN(due, ring_now())), &next_chore);
	}
	drain(session, true);
	nt_writer_close(session->writer);
	rt_sink_flush(&session->sink);
	rt_sink_close(&session->sink);
}

static void flush_to_the_end(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	uint64_t next_chore = ring_now() + CHORE_PERIOD;
	int err;

	if (config->parent_lost && !await_first_event(session, &next_chore))
		return;
	err = open_outputs(session);
	/* A child has nobody to return an error to, so it goes on and counts. */
	if (err && config->parent_lost) {
		rt_sink_open_failed(&session->sink, err);
		err = open_writer(session);
	}
	publish(session, err);
	sem_post(&session->started);
	while (!err && config->queue_size && sem_wait(&session->released))
		continue;
	if (!err)
		run(session, next_chore);
	publish(session, err);
}

void *rt_flusher_main(void *context)
{
	struct rt_session *session = context;
	const struct rt_session_config *config = &session->config;

	prctl(PR_SET_NAME, "ringtrace-flush");
	/* A connection comes from a table that is not the program's, which will do if need be. */
	if (config->queue_size)
		rt_descriptors_detach(config->connection);
	else if (config->scope == RT_SCOPE_SELF)
		session->sink.exposed = !rt_descriptors_detach(
			strcmp(config->options.output, "-") ? -1 : STDOUT_FILENO);
	ring_bell_arm(session->bell);
	flush_to_the_end(session);
	ring_store(&session->finished, true, RELEASE);
	if (config->progress)
		ring_bell_ring(config->progress);
	rt_profile_source_close(&session->profile);
	return NULL;
}
