// SPDX-License-Identifier: MIT
#include "user/session/flusher.h"

#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "user/base/descriptors.h"
#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/protocol/options/options.h"
#include "user/session/boundaries.h"
#include "user/session/commits.h"
#include "user/session/destinations.h"
#include "user/session/recovery/ring_file.h"

#define FILLING_PERCENT 12
#define FLUSH_PERIOD RT_MS
#define CHORE_PERIOD RT_SECOND

static bool stopping(struct rt_session *session)
{
	return rt_atomic_load(&session->stopping, ACQUIRE);
}

static bool has_trace(const struct rt_session *session)
{
	return session->config.resume && session->config.resume->fd >= 0;
}

static int open_writer(struct rt_session *session)
{
	struct nt_header header = { .start = session->pass.reached };
	int err =
		nt_writer_open(&session->pass.writer, &header, rt_outputs_write, &session->outputs);

	if (err)
		return rt_fail(err, "cannot start the trace: %s", rt_strerror(err));
	if (has_trace(session))
		nt_writer_skip_schemas(session->pass.writer, RT_RESUMED_SCHEMA_BASE);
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
		.samples = session->pass.samples,
		.lost = lost,
		.bytes = first->bytes,
	};
	pthread_mutex_unlock(&session->lock);
}

/* The sources first, so that their refusal spares the earlier trace. */
static int open_sources_and_outputs(struct rt_session *session)
{
	session->pass.last = stopping(session);
	for_each_source(source, session->sources) {
		int err = source->ops->open ? source->ops->open(source, &session->pass) : 0;

		if (err)
			return err;
	}
	rt_header_describe(session);
	return rt_destinations_open(session);
}

/* Writes all that happened up to now. */
static void drain(struct rt_session *session, bool last)
{
	struct rt_pass *pass = &session->pass;

	session->outputs.feed.waits = rt_options_wait_ms(&session->config.options) ||
				      pass->lossless_until > pass->span.to.ns;
	pass->last = last;
	pass->room = last ? RT_NEVER : rt_outputs_due(&session->outputs).room;
	rt_sources_drain(session->sources, pass);
	if (pass->reached == pass->span.to.ns)
		nt_writer_checkpoint(pass->writer, pass->reached, session->outputs.live);
}

/* Sleeps for @ns at most, then does what is due. */
static void rest(struct rt_session *session, uint64_t ns)
{
	if (!stopping(session))
		rt_sleep_unprivileged(session->bell, ns);
	rt_bell_arm(session->bell);
	rt_watch_note_credentials(session);
	if (session->config.chore && rt_now() >= session->next_chore) {
		session->config.chore();
		session->next_chore = rt_now() + CHORE_PERIOD;
	}
}

static void tell_flushed(struct rt_session *session, uint32_t flushes)
{
	if (flushes == session->flushes_done || rt_outputs_busy(&session->outputs))
		return;
	rt_atomic_store(&session->flushes_done, flushes, RELEASE);
	rt_bell_ring(session->config.progress);
}

/* Leaves the session to the finisher if that is asked for. Returns whether it has. */
static bool hands_over(struct rt_session *session)
{
	if (!rt_atomic_load(&session->leaving, ACQUIRE))
		return false;
	if (session->pass.writer && session->watch.journal)
		rt_commits_deliver(session);
	rt_atomic_store(&session->leaving, false, RELAXED);
	rt_watch_hand_over(session);
	sem_post(&session->left);
	return session->handed_over;
}

/* Most children exec or exit at once, so they open nothing until there is something to write. */
static bool await_first_row(struct rt_session *session)
{
	for (;;) {
		uint32_t flushes = rt_atomic_load(&session->flushes_asked, ACQUIRE);
		bool last = session->pass.last = stopping(session);

		if (last)
			rt_watch_await_children(session);
		if (rt_sources_backlog(session->sources, &session->pass))
			return true;
		if (last || hands_over(session))
			return false;
		tell_flushed(session, flushes);
		rest(session, RT_PASS_PERIOD);
	}
}

/*
 * Returns how long until the next. A boundary comes first too, for an output that has failed since
 * the last.
 */
static uint64_t pass(struct rt_session *session)
{
	uint64_t boundary;

	rt_boundaries_poll(session);
	rt_commits_make(session);
	drain(session, false);
	boundary = rt_boundaries_poll(session);
	rt_commits_make(session);
	return MIN(session->pass.period, boundary);
}

/* The last events too go into segments of the size that was asked for, and passes of a bounded one.
 */
static int finish(struct rt_session *session)
{
	uint64_t end = rt_now();

	rt_watch_await_children(session);
	rt_outputs_pump(&session->outputs); /* a connection may have ended while we slept */
	if (rt_outputs_due(&session->outputs).room != RT_NEVER ||
	    rt_sources_backlog(session->sources, &session->pass) >= 100)
		do
			pass(session);
		while (session->pass.shortened && session->pass.span.to.ns < end);
	drain(session, true);
	rt_boundaries_make(session, session->pass.reached);
	rt_commits_make(session);
	return rt_destinations_close(session);
}

static bool is_asked_for_a_pass(struct rt_session *session)
{
	return stopping(session) || rt_atomic_load(&session->leaving, ACQUIRE) ||
	       rt_atomic_load(&session->flushes_asked, ACQUIRE) != session->flushes_done ||
	       rt_sources_backlog(session->sources, &session->pass) >= FILLING_PERCENT;
}

/*
 * A finisher can send what is in the rings, but not what is drained and not yet delivered. So the
 * first pass waits for the header to arrive. Unless the sampler needs it, it waits out its period
 * too, as most programs that die young would otherwise do so in the midst of its write.
 */
static void hold_first_pass(struct rt_session *session)
{
	uint64_t now, end = rt_now() + RT_PASS_PERIOD;

	while ((now = rt_now()) < end && !is_asked_for_a_pass(session)) {
		uint64_t ns = rt_outputs_pump(&session->outputs);

		rt_commits_make(session);
		if (rt_watch_note_delivery(session) && *session->status.method)
			return;
		rest(session, MIN(ns, end - now));
	}
}

static void run(struct rt_session *session)
{
	uint32_t seen = 0;  /* flushes that were asked for */
	uint64_t asked = 0; /* when the last of them was seen */

	if (session->watch.journal && session->outputs.live)
		hold_first_pass(session);
	while (!stopping(session)) {
		uint32_t flushes = rt_atomic_load(&session->flushes_asked, ACQUIRE);
		uint64_t due, ns;

		asked = flushes == seen ? asked : rt_now();
		seen = flushes;
		/* Before the pass too: a queue that has emptied reuses memory that is cached. */
		rt_outputs_pump(&session->outputs);
		due = pass(session) + session->pass.span.to.ns;
		session->outputs.feed.unhurried =
			flushes == session->flushes_done && !session->config.ring_file ? rt_now()
										       : 0;
		/* A socket holds too little to keep its reader busy while we sleep. */
		while (rt_now() < due && rt_outputs_feed(&session->outputs) &&
		       rt_atomic_load(session->bell, RELAXED))
			continue;
		ns = rt_outputs_pump(&session->outputs);
		rt_watch_note_delivery(session);
		if (hands_over(session))
			return;
		publish(session, 0);
		/* While writers outrun the flusher, no pass comes up to now. */
		if (session->pass.span.to.ns >= asked)
			tell_flushed(session, flushes);
		for_each_source(source, session->sources)
			if (source->ops->idle && !session->pass.shortened)
				source->ops->idle(source);
		if (flushes != session->flushes_done && ns == UINT64_MAX)
			ns = FLUSH_PERIOD;
		rest(session, MIN(ns, due - MIN(due, rt_now())));
	}
}

static void flush_to_the_end(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	int err;

	session->next_chore = rt_now() + CHORE_PERIOD;
	if (config->parent_lost && !has_trace(session) && !await_first_row(session))
		return;
	err = open_writer(session) ?: open_sources_and_outputs(session);
	/* A child has nobody to return an error to, so it goes on and counts. */
	if (err && !(config->parent_lost && session->pass.writer)) {
		publish(session, err);
		sem_post(&session->started);
		return;
	}
	rt_commits_begin(session);
	publish(session, err);
	sem_post(&session->started);
	while (config->queue_size && sem_wait(&session->released))
		continue;
	run(session);
	if (session->handed_over)
		rt_outputs_abandon(&session->outputs);
	else
		publish(session, finish(session));
}

static int descriptor_to_keep(const struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;

	if (config->resume)
		return config->resume->fd;
	if (!strcmp(config->options.output, "-"))
		return STDOUT_FILENO;
	return config->ring_file ? config->ring_file->lock : -1;
}

void *rt_flusher_main(void *context)
{
	struct rt_session *session = context;
	const struct rt_session_config *config = &session->config;

	prctl(PR_SET_NAME, "ringtrace-flush");
	/* A client's connection is not in the program's table, so a failure exposes nothing. */
	if (config->queue_size)
		rt_descriptors_detach(config->connection);
	else if (config->scope == RT_SCOPE_SELF)
		session->outputs.feed.exposed = !rt_descriptors_detach(descriptor_to_keep(session));
	rt_bell_arm(session->bell);
	if (rt_session_needs_finisher(config)) {
		rt_privileges_watch(session->bell);
		rt_watch_begin(session);
	}
	sem_post(&session->detached);
	flush_to_the_end(session);
	if (session->pass.writer)
		nt_writer_free(session->pass.writer);
	rt_commits_end(session);
	rt_atomic_store(&session->finished, true, RELEASE);
	sem_post(&session->left);
	if (config->progress)
		rt_bell_ring(config->progress);
	for_each_source(source, session->sources)
		if (source->ops->close)
			source->ops->close(source);
	return NULL;
}
