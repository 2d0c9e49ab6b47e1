// SPDX-License-Identifier: MIT
#include "user/session/boundaries.h"

#include <sys/param.h>
#include <unistd.h>

/* How long a boundary waits for a source that lags: with the others held back, and in all. */
#define HOLD_TIMEOUT RT_SECOND
#define LAG_TIMEOUT (5 * RT_SECOND)
#define CROWDED_PERCENT 50
/* Late rows are worth less than a margin against loss. */
#define SETTLING_PERCENT 25

void rt_boundaries_make(struct rt_session *session, uint64_t time)
{
	for_each_source(source, session->sources)
		if (source->ops->boundary)
			source->ops->boundary(source, &session->pass, time);
	rt_outputs_boundary(&session->outputs, nt_writer_boundary(session->pass.writer, time));
	session->overdue_since = 0;
}

/* Leaves new rows in their sources, while those have room, for one that lags to catch up. */
static void await_laggards(struct rt_session *session)
{
	struct rt_pass *pass = &session->pass;

	while (pass->reached < pass->span.to.ns &&
	       rt_now() < session->overdue_since + HOLD_TIMEOUT &&
	       rt_sources_backlog(session->sources, pass) < CROWDED_PERCENT) {
		rt_outputs_pump(&session->outputs);
		usleep(500);
		rt_sources_catch_up(session->sources, pass);
	}
}

/*
 * A boundary moves the rows that lag up to its own time, which is acceptable only if a segment is
 * full. It must not part events from the names of their stacks even then.
 */
static bool may_cut(struct rt_session *session, bool full)
{
	const struct rt_pass *pass = &session->pass;

	session->overdue_since = session->overdue_since ?: rt_now();
	if (full)
		await_laggards(session);
	return pass->reached >= pass->span.to.ns || (full && pass->reached >= pass->relied_on) ||
	       rt_now() - session->overdue_since > LAG_TIMEOUT;
}

/* Likewise for the rows that a segment needs to stand alone, and that come late. */
static void await_late_rows(struct rt_session *session)
{
	uint64_t deadline = rt_now() + HOLD_TIMEOUT;

	for_each_source(source, session->sources) {
		while (source->ops->settle && !source->ops->settle(source) && rt_now() < deadline &&
		       rt_sources_backlog(session->sources, &session->pass) < SETTLING_PERCENT) {
			rt_outputs_pump(&session->outputs);
			usleep(500);
		}
	}
}

uint64_t rt_boundaries_poll(struct rt_session *session)
{
	uint64_t now = session->pass.span.to.ns;
	struct rt_due due = rt_outputs_due(&session->outputs);

	if (rt_is_due(due, now) && !may_cut(session, !due.room))
		return RT_NEVER;
	if (rt_is_due(due, now))
		await_late_rows(session);
	/* While nothing happens the boundary moves on, and so does the next segment's start. */
	if (rt_is_due(due, now) || nt_writer_at_boundary(session->pass.writer)) {
		rt_boundaries_make(session, rt_is_due(due, now) ? now : session->pass.reached);
		due = rt_outputs_due(&session->outputs);
	}
	return due.time == RT_NEVER ? RT_NEVER : due.time - MIN(due.time, now) + session->pass.held;
}
