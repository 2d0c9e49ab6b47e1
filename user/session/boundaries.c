// SPDX-License-Identifier: MIT
#include "user/session/boundaries.h"

#include <sys/param.h>
#include <unistd.h>

#include "ring/backlog.h"

/* How long a boundary waits for names that are being loaded: holding the rings, and in all. */
#define HOLD_TIMEOUT RT_SECOND
#define NAMES_TIMEOUT (5 * RT_SECOND)
/* A record's row is smaller than itself, or up to this many times as large with text. */
#define GROWTH 2

#define for_each_reader(reader, session)                                                        \
	for (struct rt_ring_source *source = (session)->sources; source; source = source->next) \
		for (struct rt_ring_stream *stream = source->streams;                           \
		     stream <= source->streams + source->set.shape.cpus &&                      \
		     ((reader) = &stream->reader);                                              \
		     stream++)

bool rt_boundaries_shorten_pass(struct rt_session *session)
{
	uint64_t room = rt_outputs_due(&session->outputs).room, backlog = 0, until = UINT64_MAX;
	struct ring_reader *reader;

	if (!room || room == RT_NEVER)
		return false;
	for_each_reader(reader, session)
		backlog += ring_backlog(reader);
	if (backlog * GROWTH <= room)
		return false;
	/* Each ring gets its share of the room, and the first to use it up ends the pass. */
	for_each_reader(reader, session) {
		uint64_t share = (__uint128_t)room * ring_backlog(reader) / (backlog * GROWTH);
		uint64_t time = ring_backlog_time(reader, &session->span, share);

		until = MIN(until, time);
	}
	return until < session->span.to.ns && ring_span_shorten(&session->span, until);
}

void rt_boundaries_leave_rest(struct rt_session *session)
{
	struct ring_reader *reader;

	for_each_reader(reader, session)
		ring_backlog_leave(reader);
}

static void make_at(struct rt_session *session, uint64_t time)
{
	rt_jits_forget(&session->profile.jits, time);
	time = nt_writer_boundary(session->writer, time);
	/* Whatever else writes a thing once, for later events to rely on, must forget it here. */
	if (!rt_outputs_at_boundary(&session->outputs))
		rt_profile_source_forget(&session->profile);
	rt_outputs_boundary(&session->outputs, time);
	session->overdue_since = 0;
}

void rt_boundaries_make(struct rt_session *session)
{
	make_at(session, session->reached);
}

static bool is_crowded(struct rt_session *session)
{
	struct ring_reader *reader;

	for_each_reader(reader, session)
		if (ring_backlog(reader) > reader->ring.wrap / 2)
			return true;
	return false;
}

/* Leaves the events in their rings, while those have room, for the profiler to catch up. */
static void hold_rings(struct rt_session *session)
{
	uint64_t until = session->span.to.ns;

	while (session->reached < until && rt_now() < session->overdue_since + HOLD_TIMEOUT &&
	       !is_crowded(session)) {
		rt_outputs_pump(&session->outputs);
		usleep(500);
		session->reached =
			rt_profile_source_drain(&session->profile, session->writer, until, false);
	}
}

/*
 * A boundary moves the samples that wait for names up to its own time, which only a full segment is
 * worth. It parts events from the names of their stacks, which nothing is.
 */
static bool may_cut(struct rt_session *session, bool full)
{
	session->overdue_since = session->overdue_since ?: rt_now();
	if (full)
		hold_rings(session);
	return session->reached >= session->span.to.ns ||
	       (full && session->reached >= session->profile.submitted) ||
	       rt_now() - session->overdue_since > NAMES_TIMEOUT;
}

uint64_t rt_boundaries_poll(struct rt_session *session)
{
	struct rt_outputs *outputs = &session->outputs;
	uint64_t now = session->span.to.ns;
	struct rt_due due = rt_outputs_due(outputs);

	if (rt_is_due(due, now) && !may_cut(session, !due.room))
		return RT_NEVER;
	/* While nothing happens the boundary moves on, and with it the start of the next segment.
	 */
	if (rt_is_due(due, now) || rt_outputs_at_boundary(outputs)) {
		make_at(session, rt_is_due(due, now) ? now : session->reached);
		due = rt_outputs_due(outputs);
	}
	return due.time == RT_NEVER ? RT_NEVER : due.time - MIN(due.time, now);
}
