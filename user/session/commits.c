// SPDX-License-Identifier: MIT
#include "user/session/commits.h"

#include "user/base/log.h"
#include "user/session/recovery/ring_file.h"

#define WAIT_SLICE (100 * RT_MS)

static void await_writes(struct rt_output *output, uint64_t deadline)
{
	rt_sink_pump(output, 0);
	while (output->busy && rt_now() < deadline)
		rt_sink_pump(output, WAIT_SLICE);
}

void rt_commits_make(struct rt_session *session)
{
	struct rt_ring_file *file = session->config.ring_file;
	struct rt_ring_source *rings = session->programs.first;
	struct rt_sink *sink = session->sinks[0];

	if (file || (session->watch.journal && !rt_sink_backlog_is_shared(sink)))
		await_writes(&sink->output, RT_NEVER);
	if (file || session->watch.journal) {
		struct rt_sink_position position =
			rt_sink_position(sink, nt_writer_unreported(session->pass.writer));

		if (file)
			rt_journal_commit(file->journal, rings, session->pass.span.to,
					  session->header.stream, position.mark);
		else
			rt_watch_commit(session, &position);
	}
	if (session->config.rings && rings->streams->reader.held)
		rt_ring_source_release(rings);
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
	await_writes(&session->sinks[0]->output, rt_now() + RT_SECOND);
	rt_commits_make(session);
	rt_watch_note_delivery(session);
}

void rt_commits_end(struct rt_session *session)
{
	rt_watch_end(session);
	rt_ring_file_remove(session->config.ring_file);
	session->config.ring_file = NULL;
}
