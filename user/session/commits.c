// SPDX-License-Identifier: MIT
#include "user/session/commits.h"

#include "user/base/log.h"
#include "user/recovery/ring_file.h"

#define WAIT_SLICE (100 * RING_MS)

/* What a failing disk has not taken counts too, so that `recover` tells of it as lost. */
static struct rt_trace_mark mark_of(const struct rt_sink *sink, struct nt_writer *writer)
{
	const struct rt_segment *oldest = rt_fifo_at(&sink->segments, struct rt_segment, 0);
	uint64_t queued = oldest ? rt_totals_count(sink->taken) - rt_totals_count(oldest->from) : 0;

	return (struct rt_trace_mark){
		.segment = sink->number + 1,
		.bytes = sink->writing ? sink->queue.offset : 0,
		.count = queued + sink->untold + sink->dropped + nt_writer_unreported(writer),
	};
}

void rt_commits_make(struct rt_session *session)
{
	struct rt_sink *sink = session->sinks[0];

	if (!session->config.ring_file)
		return;
	rt_sink_pump(&sink->output, 0);
	while (sink->output.busy)
		rt_sink_pump(&sink->output, WAIT_SLICE);
	rt_ring_file_commit(session->config.ring_file, session->sources, &session->span,
			    session->header.stream, mark_of(sink, session->writer));
}

void rt_commits_begin(struct rt_session *session)
{
	if (!session->config.ring_file)
		return;
	if (session->outputs.first && session->status.is_file) {
		rt_ring_file_hold(session->sources);
		rt_commits_make(session);
		return;
	}
	if (session->outputs.first)
		rt_log(RINGTRACE_WARNING,
		       "the rings get no file, as only a trace that is written to a file can be recovered; unset RINGTRACE_RING_DIR");
	rt_commits_end(session);
}

void rt_commits_end(struct rt_session *session)
{
	rt_ring_file_remove(session->config.ring_file);
	session->config.ring_file = NULL;
}
