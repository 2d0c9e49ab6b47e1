// SPDX-License-Identifier: MIT
#include "user/session/flusher.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bpf/sample.h"
#include "user/base/descriptors.h"
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/protocol/options/options.h"
#include "user/session/boundaries.h"
#include "user/session/commits.h"
#include "user/session/destinations.h"
#include "user/session/outputs/flight/flight.h"
#include "user/session/recovery/ring_file.h"

/* The longest that an event waits in a ring. A ring that fills up wakes us sooner. */
#define PERIOD (50 * RT_MS)
/* While only samples come, whose cost is mostly that of waking up and writing. */
#define SAMPLES_PERIOD (85 * RT_MS)
/* A longer time between two passes may have been a stop, after which programs wait to be heard. */
#define PAUSE (PERIOD + 20 * RT_MS)
#define NEWCOMERS_TIMEOUT (2 * RT_SECOND)
#define FLUSH_PERIOD RT_MS
#define CHORE_PERIOD RT_SECOND

static bool stopping(struct rt_session *session)
{
	return rt_atomic_load(&session->stopping, ACQUIRE);
}

static int open_writer(struct rt_session *session)
{
	struct nt_header header = { .start = session->reached };
	int err = nt_writer_open(&session->writer, &header, rt_outputs_write, &session->outputs);

	if (err)
		return rt_fail(err, "cannot start the trace: %s", rt_strerror(err));
	if (session->resume && session->resume->fd >= 0)
		nt_writer_skip_schemas(session->writer, RT_RESUMED_SCHEMA_BASE);
	return 0;
}

static void publish(struct rt_session *session, int err)
{
	const struct rt_outputs *outputs = &session->outputs;
	const struct rt_output *first = outputs->first ?: &(struct rt_output){ 0 };
	uint64_t lost = rt_totals_count(outputs->feed.totals) - first->events;

	pthread_mutex_lock(&session->lock);
	if (session->config.parent_lost && !*session->status.path)
		__atomic_fetch_add(session->config.parent_lost, lost - session->status.stats.lost,
				   __ATOMIC_RELAXED);
	session->status.error = session->status.error ?: err ?: rt_outputs_error(outputs);
	session->status.stats = (struct ringtrace_stats){
		.size = sizeof(struct ringtrace_stats),
		.events = first->events,
		.samples = session->profile.output.samples,
		.lost = lost,
		.bytes = first->bytes,
	};
	pthread_mutex_unlock(&session->lock);
}

static int open_outputs(struct rt_session *session)
{
	/* First, so that a refusal spares the earlier trace. An ending child has nothing to sample.
	 */
	int err = stopping(session) ? 0 : rt_profile_source_open(&session->profile);

	if (err)
		return err;
	rt_header_describe(session);
	return rt_destinations_open(session);
}

static bool expects_newcomers(const struct rt_session *session)
{
	return session->busy &&
	       (poll(&(struct pollfd){ .fd = session->poller, .events = POLLIN }, 1, 0) > 0 ||
		rt_atomic_load(session->busy, ACQUIRE));
}

static void adopt_newcomers(struct rt_session *session)
{
	uint64_t now = session->span.to.ns;

	pthread_mutex_lock(&session->lock);
	while (now > session->last_pass + PAUSE && expects_newcomers(session) &&
	       rt_now() < now + NEWCOMERS_TIMEOUT) {
		pthread_mutex_unlock(&session->lock);
		usleep(200);
		pthread_mutex_lock(&session->lock);
	}
	session->last_pass = rt_now();
	while (session->newcomers) {
		struct rt_ring_source *source = session->newcomers;

		session->newcomers = source->next;
		source->next = session->sources;
		session->sources = source;
	}
	pthread_mutex_unlock(&session->lock);
}

static void handle_snapshot(struct rt_session *session, struct ring_header *header)
{
	if (session->flight && __atomic_exchange_n(&header->snapshot, 0, __ATOMIC_ACQUIRE))
		rt_flight_ask(session->flight, 0);
}

/* The other side of rt_handover_show(). Only the next pass is sure to have all earlier stacks. */
static void handle_show(struct rt_session *session, struct rt_ring_source *source)
{
	struct rt_sample look = { .time = session->span.to.ns,
				  .pid = source->pid,
				  .tid = source->pid,
				  .kind = RT_SAMPLE_NAMES };
	uint32_t *showing = &source->set.header->showing;

	if (source->shows) {
		rt_profile_source_submit(&session->profile, &look, sizeof(look));
		rt_bell_ring(showing);
	}
	source->shows = !source->shows && rt_atomic_load(showing, RELAXED);
	if (source->shows) {
		source->idle = false;
		source->timeout = 0;
	}
}

/* The snapshot waits for what follows the span, but not until that has left the window. */
static void handle_span(void *context, const char *name, uint64_t duration_ns,
			const struct nt_event *stop)
{
	struct rt_session *session = context;
	uint64_t window = session->config.options.flight_ms * RT_MS ?: RT_SECOND;

	(void)stop;
	if (session->flight && rt_trigger_fires(&session->trigger, name, duration_ns))
		rt_flight_ask(session->flight, MIN(window / 4, RT_SECOND));
}

/* Writes all that happened up to now. Returns how long until the next pass. */
static uint64_t drain(struct rt_session *session, bool last)
{
	uint64_t now, period = PERIOD;
	bool idle = true;

	/* A heap graph is of no use with holes, so a slow output holds us up while one comes. */
	session->outputs.feed.waits = rt_options_wait_ms(&session->config.options) ||
				      session->profile.heap_until > session->span.to.ns;
	/* In this order, a source that we miss holds nothing from before the span's end. */
	ring_span_advance(&session->span);
	adopt_newcomers(session);
	session->shortened = !last && rt_boundaries_shorten_pass(session);
	now = session->span.to.ns;
	for (struct rt_ring_source **link = &session->sources, *source; (source = *link);) {
		source->ended = last || (source->ended && !session->shortened);
		handle_snapshot(session, source->set.header);
		source->on_span = session->trigger.count ? handle_span : NULL;
		source->span_context = session;
		rt_ring_source_drain(source, session->writer, &session->profile, &session->span);
		handle_show(session, source);
		idle &= source->idle;
		period = MIN(period, source->timeout);
		if (source->ended && !last) {
			*link = source->next;
			rt_session_drop_source(session, source);
		} else {
			link = &source->next;
		}
	}
	if (session->shortened) {
		rt_boundaries_leave_rest(session);
		idle = false;
		period = 0;
	}
	nt_writer_flush(session->writer);
	if (!rt_outputs_at_boundary(&session->outputs))
		rt_profile_source_introduce(&session->profile);
	session->reached = rt_profile_source_drain(&session->profile, session->writer, now, last);
	if (session->reached < now) {
		nt_writer_flush(session->writer);
		return period;
	}
	nt_writer_checkpoint(session->writer, now, session->outputs.live);
	return !idle ? period : *session->profile.method ? SAMPLES_PERIOD : CHORE_PERIOD;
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
		rt_sleep_unprivileged(session->bell, ns);
	rt_bell_arm(session->bell);
	rt_watch_note_credentials(session);
	if (rt_now() < *next_chore)
		return;
	if (session->config.chore)
		session->config.chore();
	else if (!session->config.rings)
		find_ended(session);
	*next_chore = rt_now() + (session->config.chore ? CHORE_PERIOD : PERIOD);
}

static void tell_flushed(struct rt_session *session, uint32_t flushes)
{
	if (flushes == session->flushes_done || rt_outputs_busy(&session->outputs))
		return;
	rt_atomic_store(&session->flushes_done, flushes, RELEASE);
	rt_bell_ring(session->config.progress);
}

/* Whether the finisher has the session now. One that has begun a trace has just committed. */
static bool hands_over(struct rt_session *session)
{
	if (!rt_atomic_load(&session->leaving, ACQUIRE))
		return false;
	if (session->writer && session->watch.journal)
		rt_commits_deliver(session);
	rt_atomic_store(&session->leaving, false, RELAXED);
	rt_watch_hand_over(session);
	sem_post(&session->left);
	return session->handed_over;
}

/* Most children exec or exit at once, so they open nothing until there is something to write. */
static bool await_first_event(struct rt_session *session, uint64_t *next_chore)
{
	for (;;) {
		uint32_t flushes = rt_atomic_load(&session->flushes_asked, ACQUIRE);
		bool last = stopping(session);

		if (last)
			rt_watch_await_children(session);
		if (rt_ring_source_used(session->sources))
			return true;
		if (last || hands_over(session))
			return false;
		tell_flushed(session, flushes);
		rest(session, PERIOD, next_chore);
		if (session->profile.ops && !stopping(session))
			return true;
	}
}

/* A boundary comes first too, for an output that has failed since the last pass. */
static uint64_t pass(struct rt_session *session)
{
	uint64_t period, boundary;

	rt_boundaries_poll(session);
	rt_commits_make(session);
	period = drain(session, false);
	boundary = rt_boundaries_poll(session);
	rt_commits_make(session);
	return MIN(period, boundary);
}

/* Even what is left at the end is cut to size. */
static int finish(struct rt_session *session)
{
	uint64_t end = rt_now();

	rt_watch_await_children(session);
	rt_outputs_pump(&session->outputs); /* a connection may have ended while we slept */
	if (rt_outputs_due(&session->outputs).room != RT_NEVER)
		do
			pass(session);
		while (session->shortened && session->span.to.ns < end);
	drain(session, true);
	rt_boundaries_make(session);
	rt_commits_make(session);
	nt_writer_free(session->writer);
	return rt_destinations_close(session);
}

static void run(struct rt_session *session, uint64_t next_chore)
{
	/* Most programs that die young do so before this ends, and so not in the midst of a write.
	 */
	if (session->watch.journal && session->watch.journal->delivered && session->outputs.live)
		rest(session, PERIOD, &next_chore);
	while (!stopping(session)) {
		uint32_t flushes = rt_atomic_load(&session->flushes_asked, ACQUIRE);
		uint64_t due, ns;

		/* First too, so that a queue which has emptied starts over at its warm end. */
		rt_outputs_pump(&session->outputs);
		due = pass(session) + session->span.to.ns;
		/* A socket holds too little to keep its reader busy while we sleep. */
		while (rt_now() < due && rt_outputs_feed(&session->outputs) &&
		       rt_atomic_load(session->bell, RELAXED))
			continue;
		ns = rt_outputs_pump(&session->outputs);
		rt_watch_note_delivery(session);
		if (hands_over(session))
			return;
		publish(session, 0);
		if (!session->shortened)
			tell_flushed(session, flushes);
		if (flushes != session->flushes_done && ns == UINT64_MAX)
			ns = FLUSH_PERIOD;
		rest(session, MIN(ns, due - MIN(due, rt_now())), &next_chore);
	}
}

static bool has_trace(const struct rt_session *session)
{
	return session->resume && session->resume->fd >= 0;
}

static void flush_to_the_end(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	uint64_t next_chore = rt_now() + CHORE_PERIOD;
	int err, failure;

	if (config->parent_lost && !has_trace(session) && !await_first_event(session, &next_chore))
		return;
	err = open_writer(session);
	failure = err ?: open_outputs(session);
	/* A child has nobody to return an error to, so it goes on and counts. */
	if (failure && !err && !config->parent_lost) {
		nt_writer_free(session->writer);
		err = failure;
	}
	if (!err)
		rt_commits_begin(session);
	publish(session, failure);
	sem_post(&session->started);
	if (err)
		return;
	while (config->queue_size && sem_wait(&session->released))
		continue;
	run(session, next_chore);
	if (!session->handed_over) {
		publish(session, finish(session));
		return;
	}
	nt_writer_free(session->writer);
	rt_outputs_abandon(&session->outputs);
}

static int descriptor_to_keep(const struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;

	if (session->resume)
		return session->resume->fd;
	if (!strcmp(config->options.output, "-"))
		return STDOUT_FILENO;
	return config->ring_file ? config->ring_file->lock : -1;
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
		session->outputs.feed.exposed = !rt_descriptors_detach(descriptor_to_keep(session));
	if (rt_session_needs_finisher(config))
		rt_watch_begin(session);
	sem_post(&session->detached);
	rt_bell_arm(session->bell);
	flush_to_the_end(session);
	rt_commits_end(session);
	rt_atomic_store(&session->finished, true, RELEASE);
	sem_post(&session->left);
	if (config->progress)
		rt_bell_ring(config->progress);
	rt_profile_source_close(&session->profile);
	return NULL;
}
