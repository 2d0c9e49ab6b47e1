// SPDX-License-Identifier: MIT
#include "user/session/session.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/base/log.h"
#include "user/base/threads.h"
#include "user/protocol/options/options.h"
#include "user/session/flusher.h"
#include "user/session/outputs/probe.h"
#include "user/session/recovery/launch.h"
#include "user/session/recovery/ring_file.h"

/* How long a stop waits for a reader: one that takes nothing, and a slow one. */
static const struct rt_stop_timeouts in_process_timeouts = { 2 * RT_SECOND, 10 * RT_SECOND };
static const struct rt_stop_timeouts recorder_timeouts = { 30 * RT_SECOND, UINT64_MAX };
static const struct rt_stop_timeouts client_timeouts = { 3 * RT_SECOND, UINT64_MAX };
static const struct rt_stop_timeouts hurried_timeouts = { 500 * RT_MS, 2 * RT_SECOND };

static struct rt_session *allocate(const struct rt_session_config *config)
{
	struct rt_session *session = calloc(1, sizeof(*session));

	if (!session)
		return NULL;
	session->config = *config;
	session->config.options.providers = config->options.providers ?: "";
	/* A forked child may overwrite its title, with arguments, before the header is written. */
	snprintf(session->program, sizeof(session->program), "%s", config->program ?: "");
	if (!config->output_count) {
		rt_output_configure(&session->output, config->options.output, &config->options);
		session->config.outputs = &session->output;
		session->config.output_count = 1;
	}
	session->bell_fd = -1;
	session->status.stats.size = sizeof(session->status.stats);
	sem_init(&session->detached, 0, 0);
	sem_init(&session->started, 0, 0);
	sem_init(&session->released, 0, 0);
	sem_init(&session->left, 0, 0);
	pthread_mutex_init(&session->lock, NULL);
	pthread_mutex_init(&session->programs.lock, NULL);
	return session;
}

static void destroy(struct rt_session *session)
{
	rt_programs_free(&session->programs);
	if (session->bell && !session->config.rings)
		munmap(session->bell, sizeof(struct rt_bell_page));
	if (session->bell_fd >= 0)
		close(session->bell_fd);
	rt_ring_file_remove(session->config.ring_file);
	rt_outputs_free(&session->outputs);
	free(session);
}

/* A program that could shrink the file could make us fault. */
static int seal(int fd)
{
	return fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ? -errno : 0;
}

static int share_bell(struct rt_session *session)
{
	int fd = session->bell_fd = rt_memory_file(sizeof(struct rt_bell_page));
	int err = fd < 0 ? fd : seal(fd);
	void *bell;

	if (err)
		return err;
	bell = mmap(NULL, sizeof(struct rt_bell_page), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bell == MAP_FAILED)
		return -errno;
	session->bell = bell;
	return 0;
}

static int take_rings(struct rt_session *session, const struct ring_set *rings)
{
	const struct rt_resume *resume = session->config.resume;

	session->bell = &rings->header->bell;
	rings->header->flight = rt_options_flight(&session->config.options);
	session->programs.first = rt_ring_source_new(rings, session->config.pid);
	if (!session->programs.first)
		return -ENOMEM;
	return !resume || rt_ring_source_resume(session->programs.first, resume->commit->rings)
		       ? 0
		       : -EPROTO;
}

static void list_sources(struct rt_session *session)
{
	struct rt_row_source *last = session->sources = &session->programs.source;

	*last = (struct rt_row_source){ &rt_programs_ops, .next = session->config.sources };
	while (last->next)
		last = last->next;
	last->next = &session->profile.source;
	session->profile.source.ops = &rt_profile_source_ops;
	session->profile.session = &session->config;
	session->pass.profile = &session->profile;
}

static int launch(struct rt_session *session)
{
	const struct rt_session_config *config = &session->config;
	int err = config->rings ? take_rings(session, config->rings) : share_bell(session);

	list_sources(session);
	session->why_no_rseq = rt_why_no_rseq();
	session->why_no_counter = rt_why_no_counter();
	/* Not on the flusher's thread: our caller may be a constructor, inside dlopen(). */
	if (rt_options_sample(&config->options) || !config->rings)
		session->profile.ops = rt_profiler_load(session->profile.why);
	ring_span_advance(&session->pass.span);
	if (config->resume)
		session->pass.span.to = config->resume->commit->now;
	session->pass.reached = session->pass.span.to.ns;
	session->outputs.feed.boundary.time = session->pass.reached + 1;
	err = err ?: rt_start_thread(&session->thread, rt_flusher_main, session);
	return err ? rt_fail(err,
			     "cannot start a session: %s; check the limits on memory, files and threads",
			     rt_strerror(err))
		   : 0;
}

static int choose_shape(struct rt_session *session)
{
	struct ringtrace_options buffer = { .buffer_mb = session->config.options.buffer_mb };
	int err = rt_options_shape(&buffer, &session->shape);
	uint64_t limit = rt_file_size_limit();

	if (err || ring_set_size(&session->shape) <= limit)
		return err;
	err = ring_shape_fit(&session->shape, 0);
	rt_log(err ? RINGTRACE_ERROR : RINGTRACE_WARNING,
	       "%s in a file of %lu KB; raise the file size limit (ulimit -f)",
	       err ? "no rings fit" : "the rings are small, and soon full, as they must fit",
	       limit >> 10);
	return err;
}

bool rt_session_needs_finisher(const struct rt_session_config *config)
{
	return config->scope == RT_SCOPE_SELF && !config->queue_size && !config->own.open &&
	       !config->options.ring_dir && !rt_options_flight(&config->options) &&
	       rt_finisher_is_possible();
}

int rt_session_start(struct rt_session **out, const struct rt_session_config *config)
{
	struct rt_session *session = allocate(config);
	struct rt_session_status status;
	int err;

	if (!session) {
		rt_ring_file_remove(config->ring_file);
		return rt_fail(-ENOMEM, "cannot start a session: out of memory");
	}
	err = rt_disabled();
	if (err >= 0)
		err = config->rings ? 0 : choose_shape(session);
	err = err ?: launch(session);
	if (err) {
		destroy(session);
		return err;
	}
	while ((config->ring_file || config->resume || rt_session_needs_finisher(config)) &&
	       sem_wait(&session->detached))
		continue;
	if (!config->parent_lost) {
		while (sem_wait(&session->started))
			continue;
		rt_session_status(session, &status);
		if (!*status.path)
			return rt_session_stop(session, &status);
		if (rt_method_has_timers(status.method))
			session->profile.ops->adopt();
	}
	*out = session;
	return 0;
}

/*
 * Whether the profiler has only /proc, so that a program must wait until its mappings are read.
 * Under timers, libringtrace-preload.so does the waiting.
 */
static bool is_blind(const struct rt_session *session)
{
	const struct rt_profile_source *profile = &session->profile;

	return session->config.scope == RT_SCOPE_COMMAND && profile->profiler &&
	       !strcmp(profile->ops->method(profile->profiler), RT_METHOD_BLIND);
}

static int add_event_rings(struct rt_session *session, const struct ring_shape *shape, int fd,
			   pid_t pid)
{
	struct rt_ring_source *source;
	int err = rt_ring_source_lend(&source, shape, fd, pid);

	if (err)
		return err;
	source->set.header->flight = rt_options_flight(&session->config.options);
	source->set.header->blind = shape && is_blind(session);
	if (shape)
		source->set.overflow_steps =
			&((struct rt_bell_page *)session->bell)->overflow_steps;
	rt_programs_add(&session->programs, source);
	rt_bell_ring(session->bell);
	return 0;
}

static int add_timer_rings(const struct rt_profile_source *profile, int fd, pid_t pid)
{
	return rt_method_has_timers(profile->method)
		       ? profile->ops->grant(profile->profiler, fd, pid)
		       : -ECONNREFUSED;
}

int rt_session_grant(struct rt_session *session, pid_t pid, enum rt_want want,
		     struct rt_grant *grant)
{
	int fd = rt_memory_file(0), err;

	if (fd < 0)
		return fd;
	err = want == RT_WANT_TIMERS ? add_timer_rings(&session->profile, fd, pid)
				     : add_event_rings(session, &session->shape, fd, pid);
	err = err ?: seal(fd);
	if (err)
		close(fd);
	else
		*grant = (struct rt_grant){ fd, session->bell_fd, &session->config.options };
	return err;
}

int rt_session_adopt(struct rt_session *session, pid_t pid, int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);

	return seals > 0 && seals & F_SEAL_SHRINK ? add_event_rings(session, NULL, fd, pid)
						  : -EPROTO;
}

struct rt_handover_terms rt_session_terms(const struct rt_session *session)
{
	return (struct rt_handover_terms){ session->shape,
					   rt_options_wait_ms(&session->config.options) };
}

const char *rt_session_providers(const struct rt_session *session)
{
	return session->config.options.providers;
}

void rt_session_await_newcomers(struct rt_session *session, int poller, const bool *busy)
{
	pthread_mutex_lock(&session->programs.lock);
	session->programs.poller = poller;
	session->programs.busy = busy;
	pthread_mutex_unlock(&session->programs.lock);
}

struct rt_flight *rt_session_flight(struct rt_session *session)
{
	return rt_atomic_load(&session->flight, ACQUIRE);
}

void rt_session_status(struct rt_session *session, struct rt_session_status *status)
{
	pthread_mutex_lock(&session->lock);
	*status = session->status;
	pthread_mutex_unlock(&session->lock);
}

void rt_session_flush(struct rt_session *session)
{
	__atomic_fetch_add(&session->flushes_asked, 1, __ATOMIC_RELEASE);
	rt_bell_ring(session->bell);
}

bool rt_session_flushed(struct rt_session *session)
{
	return rt_atomic_load(&session->flushes_done, ACQUIRE) ==
		       rt_atomic_load(&session->flushes_asked, RELAXED) ||
	       rt_session_finished(session);
}

void rt_session_release(struct rt_session *session)
{
	sem_post(&session->released);
}

bool rt_session_is_watched(struct rt_session *session)
{
	return rt_atomic_load(&session->watch.journal, RELAXED);
}

void rt_session_note_fork(struct rt_session *session)
{
	rt_atomic_store(&session->has_children, true, RELAXED);
}

struct rt_journal_in_memory *rt_session_hand_over(struct rt_session *session)
{
	struct rt_journal_in_memory *journal;

	if (rt_atomic_load(&session->stopping, RELAXED))
		return NULL;
	rt_atomic_store(&session->leaving, true, RELEASE);
	rt_bell_ring(session->bell);
	while (sem_wait(&session->left))
		continue;
	journal = session->handed_over;
	if (journal) {
		pthread_join(session->thread, NULL);
		destroy(session);
	}
	return journal;
}

void rt_session_hurry(struct rt_session *session)
{
	rt_atomic_store(&session->outputs.feed.timeout, &hurried_timeouts, RELAXED);
}

static const struct rt_stop_timeouts *timeouts_of(const struct rt_session_config *config)
{
	if (config->queue_size)
		return &client_timeouts;
	return config->scope == RT_SCOPE_SELF ? &in_process_timeouts : &recorder_timeouts;
}

void rt_session_finish(struct rt_session *session)
{
	if (!rt_atomic_load(&session->outputs.feed.timeout, RELAXED))
		rt_atomic_store(&session->outputs.feed.timeout, timeouts_of(&session->config),
				RELAXED);
	rt_atomic_store(&session->stopping, true, RELEASE);
	rt_bell_ring(session->bell);
}

bool rt_session_finished(struct rt_session *session)
{
	return rt_atomic_load(&session->finished, ACQUIRE);
}

int rt_session_stop(struct rt_session *session, struct rt_session_status *status)
{
	rt_session_finish(session);
	pthread_join(session->thread, NULL);
	*status = session->status;
	destroy(session);
	return status->error;
}
