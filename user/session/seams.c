// SPDX-License-Identifier: MIT
#include "user/session/seams.h"

#include <sys/param.h>

#include "ring/backlog.h"

/* A seam waits this long at most for samples whose names are being loaded. */
#define NAMES_PATIENCE (5 * RING_SECOND)
/* A record's row is smaller than itself, or up to this many times as large with text. */
#define GROWTH 2

#define for_each_reader(reader, session)                                                        \
	for (struct rt_ring_source *source = (session)->sources; source; source = source->next) \
		for (struct rt_ring_stream *stream = source->streams;                           \
		     stream <= source->streams + source->set.shape.cpus &&                      \
		     ((reader) = &stream->reader);                                              \
		     stream++)

bool rt_seams_shorten_pass(struct rt_session *session)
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

void rt_seams_leave_rest(struct rt_session *session)
{
	struct ring_reader *reader;

	for_each_reader(reader, session)
		ring_backlog_leave(reader);
}

void rt_seams_make(struct rt_session *session)
{
	uint64_t time = nt_writer_seam(session->writer, session->reached);

	if (!time)
		return;
	/* Whatever else writes a thing once, for later events to rely on, must forget it here. */
	if (!rt_outputs_at_seam(&session->outputs))
		rt_profile_source_forget(&session->profile);
	rt_outputs_seam(&session->outputs, time);
	session->overdue_since = 0;
}

/* A sample that waits would be moved up to the seam, and an event parted from its stack's names. */
static bool may_cut(struct rt_session *session, uint64_t now)
{
	session->overdue_since = session->overdue_since ?: now;
	return session->reached >= session->span.to.ns ||
	       now - session->overdue_since > NAMES_PATIENCE;
}

uint64_t rt_seams_tend(struct rt_session *session)
{
	struct rt_outputs *outputs = &session->outputs;
	uint64_t now = session->span.to.ns;
	struct rt_due due = rt_outputs_due(outputs);

	if (rt_is_due(due, now) && !may_cut(session, now))
		return RT_NEVER;
	/* While nothing happens the seam moves on, and with it the start of the next segment. */
	if (rt_is_due(due, now) || rt_outputs_at_seam(outputs)) {
		rt_seams_make(session);
		due = rt_outputs_due(outputs);
	}
	return due.time == RT_NEVER ? RT_NEVER : due.time - MIN(due.time, now);
}
