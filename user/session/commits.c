// SPDX-License-Identifier: MIT
#include "user/session/commits.h"

#include "user/base/log.h"
#include "user/session/recovery/ring_file.h"

#define WAIT_SLICE (100 * RT_MS)

uint64_t rt_commits_unwritten(const struct rt_sink *sink)
{
	const struct rt_segment *oldest = rt_fifo_at(&sink->segments, struct rt_segment, 0);

	return sink->untold +
	       (oldest ? rt_totals_count(sink->taken) - rt_totals_count(oldest->from) : 0);
}

/* What a failing disk has not taken counts too, so that `recover` tells of it as lost. */
static struct rt_trace_mark mark_of(const struct rt_sink *sink, struct nt_writer *writer)
{
	return (struct rt_trace_mark){
		.segment = sink->number + 1,
		.bytes = sink->writing ? sink->queue.offset : 0,
		.count = rt_commits_unwritten(sink) + sink->dropped + nt_writer_unreported(writer),
	};
}

static void await_writes(struct rt_sink *sink)
{
	rt_sink_pump(&sink->output, 0);
	while (sink->output.busy)
		rt_sink_pump(&sink->output, WAIT_SLICE);
}

void rt_commits_make(struct rt_session *session)
{
	struct rt_ring_file *file = session->config.ring_file;
	struct rt_sink *sink = session->sinks[0];

	if (file || (session->watch.journal && !rt_watch_covers_backlog(sink)))
		await_writes(sink);
	if (file)
		rt_ring_file_commit(file, session->programs.first, &session->pass.span,
				    session->header.stream, mark_of(sink, session->pass.writer));
	rt_watch_commit(session);
	if (session->config.rings && session->programs.first->streams->reader.held)
		rt_ring_source_release(session->programs.first);
}

void rt_commits_begin(struct rt_session *session)
{
	if (session->config.ring_file && session->outputs.first && !session->status.is_file)
		rt_log(RINGTRACE_WARNING,
		       "the rings get no file, as only a trace that is written to a file can be recovered; unset RINGTRACE_RING_DIR");
	if (!session->outputs.first || (session->config.ring_file && !session->status.is_file))
		rt_commits_end(session);
	if (!session->config.ring_file && !session->watch.journal)
		return;
	rt_ring_source_hold(session->programs.first);
	/* A pipe's header, so that the finisher can add to it from the start. */
	rt_sink_pump(&session->sinks[0]->output, session->sinks[0]->queue.remote ? 0 : WAIT_SLICE);
	rt_commits_make(session);
	rt_watch_note_delivery(session);
}

void rt_commits_deliver(struct rt_session *session)
{
	struct rt_output *output = &session->sinks[0]->output;

	for (uint64_t end = rt_now() + RT_SECOND; output->busy && rt_now() < end;)
		rt_sink_pump(output, WAIT_SLICE);
	rt_commits_make(session);
	rt_watch_note_delivery(session);
}

void rt_commits_end(struct rt_session *session)
{
	rt_watch_end(session);
	rt_ring_file_remove(session->config.ring_file);
	session->config.ring_file = NULL;
}
