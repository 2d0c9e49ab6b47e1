// SPDX-License-Identifier: MIT
#include "user/session/sources/programs.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "ring/backlog.h"

/* A longer time between two passes may have been a SIGSTOP, during which programs asked to join. */
#define PAUSE (RT_PASS_PERIOD + 20 * RT_MS)
#define NEWCOMERS_TIMEOUT (2 * RT_SECOND)
/* A record's row is smaller than itself, or up to this many times as large with text. */
#define GROWTH 2
/* Of an overflow ring in one pass, since only a pass's end frees its memory, and a reader's. */
#define MAX_OVERFLOW (4 << 20)

#define for_each_reader(reader, programs)                                                  \
	for (struct rt_ring_source *rings = (programs)->first; rings; rings = rings->next) \
		for (struct rt_ring_stream *stream = rings->streams;                       \
		     stream < rings->streams + ring_count(&rings->set.shape) &&            \
		     ((reader) = &stream->reader);                                         \
		     stream++)

void rt_programs_add(struct rt_programs *programs, struct rt_ring_source *rings)
{
	pthread_mutex_lock(&programs->lock);
	rings->next = programs->newcomers;
	programs->newcomers = rings;
	pthread_mutex_unlock(&programs->lock);
}

static bool expects_newcomers(const struct rt_programs *programs)
{
	return programs->busy &&
	       (poll(&(struct pollfd){ .fd = programs->poller, .events = POLLIN }, 1, 0) > 0 ||
		rt_atomic_load(programs->busy, ACQUIRE));
}

/* The pass's end is fixed by @now, so a set that we miss holds nothing from before it. */
static void adopt_newcomers(struct rt_programs *programs, uint64_t now)
{
	pthread_mutex_lock(&programs->lock);
	while (now > programs->last_pass + PAUSE && expects_newcomers(programs) &&
	       rt_now() < now + NEWCOMERS_TIMEOUT) {
		pthread_mutex_unlock(&programs->lock);
		usleep(200);
		pthread_mutex_lock(&programs->lock);
	}
	programs->last_pass = rt_now();
	while (programs->newcomers) {
		struct rt_ring_source *rings = programs->newcomers;

		programs->newcomers = rings->next;
		rings->next = programs->first;
		programs->first = rings;
	}
	pthread_mutex_unlock(&programs->lock);
}

/*
 * Each ring gets a share of the outputs' room, and the first to use it up ends the pass. Half is
 * shared by backlog, and half equally, for a ring that holds few records but the oldest.
 */
static uint64_t fit_in_room(struct rt_programs *programs, const struct rt_pass *pass)
{
	uint64_t room = pass->room / GROWTH, all = 0, count = 0, until = UINT64_MAX;
	struct ring_reader *reader;

	for_each_reader(reader, programs) {
		uint64_t bytes = ring_backlog(reader);

		all += bytes;
		count += !!bytes;
	}
	if (all <= room)
		return until;
	for_each_reader(reader, programs) {
		uint64_t share =
			((__uint128_t)room * ring_backlog(reader) / all + room / count) / 2;

		until = ring_backlog_time(reader, &pass->span, share, until);
	}
	return until;
}

static void prepare(struct rt_row_source *source, struct rt_pass *pass)
{
	struct rt_programs *programs = (struct rt_programs *)source;
	uint64_t until = UINT64_MAX;
	struct ring_reader *reader;

	adopt_newcomers(programs, pass->span.to.ns);
	if (pass->room && pass->room != UINT64_MAX)
		until = fit_in_room(programs, pass);
	for_each_reader(reader, programs)
		if (!pass->last && ring_is_overflow(reader) && ring_backlog(reader) > MAX_OVERFLOW)
			until = ring_backlog_time(reader, &pass->span, MAX_OVERFLOW, until);
	pass->shortened = until < pass->span.to.ns && ring_span_shorten(&pass->span, until);
	if (pass->shortened)
		pass->period = 0;
}

static void find_ended(struct rt_programs *programs, struct rt_pass *pass)
{
	for (struct rt_ring_source *rings = programs->first; rings; rings = rings->next) {
		if (!rings->foreign || rings->gone_by || !rt_ring_source_returned(rings))
			continue;
		rings->gone_by = rt_now();
		pass->period = 0;
	}
	programs->next_check = pass->span.to.ns + RT_PASS_PERIOD;
}

static uint64_t drain(struct rt_row_source *source, struct rt_pass *pass)
{
	struct rt_programs *programs = (struct rt_programs *)source;

	for (struct rt_ring_source **link = &programs->first, *rings; (rings = *link);) {
		rings->ended = pass->last || (rings->gone_by && rings->gone_by <= pass->span.to.ns);
		rt_ring_source_drain(rings, pass);
		if (rings->ended && !pass->last) {
			*link = rings->next;
			rt_ring_source_free(rings);
		} else {
			link = &rings->next;
		}
	}
	if (pass->span.to.ns >= programs->next_check)
		find_ended(programs, pass);
	return pass->span.to.ns;
}

static unsigned backlog(struct rt_row_source *source, const struct rt_pass *pass)
{
	struct ring_reader *reader;
	unsigned most = 0;

	(void)pass;
	for_each_reader(reader, (struct rt_programs *)source) {
		unsigned percent = 100 * ring_backlog(reader) / reader->ring.wrap;
		bool used = rt_atomic_load(&reader->ring.control->head, RELAXED) ||
			    rt_atomic_load(&reader->ring.control->lost, RELAXED);

		if (ring_is_overflow(reader))
			percent = ring_backlog(reader) ? 100 : 0;
		most = MAX(most, percent ?: used);
	}
	return most;
}

static void idle(struct rt_row_source *source)
{
	struct ring_reader *reader;

	for_each_reader(reader, (struct rt_programs *)source)
		ring_read_prefault(reader);
}

const struct rt_row_source_ops rt_programs_ops = {
	.prepare = prepare, .idle = idle, .drain = drain, .backlog = backlog
};

void rt_programs_free(struct rt_programs *programs)
{
	adopt_newcomers(programs, 0);
	for (struct rt_ring_source *rings; (rings = programs->first); rt_ring_source_free(rings))
		programs->first = rings->next;
}
