/* SPDX-License-Identifier: MIT */
/*
 * A flusher's side of its watch by the finisher; see user/session/recovery/finisher.h. Every call
 * comes from the flusher's thread, and does nothing in a session that is not watched.
 */
#pragma once

#include "user/session/recovery/finisher.h"

struct rt_session;

struct rt_session_watch {
	struct rt_journal_in_memory *journal; /* NULL unless it is watched */
	int connection;
	bool privileged;    /* the program has had capabilities */
	bool has_output;    /* the finisher holds a segment's descriptor */
	uint64_t committed; /* the queue's count of bytes at the last commit */
};

/* Before anything is written to the rings, which it moves into a memory file. Failure is logged. */
void rt_watch_begin(struct rt_session *session);
/* Only if it is watched. Between two segments, the finisher then closes the earlier one. */
void rt_watch_commit(struct rt_session *session, const struct rt_sink_position *position);
/* Before the flusher sleeps. Returns whether the reader has just what was committed. */
bool rt_watch_note_delivery(struct rt_session *session);
/* After it has slept. */
void rt_watch_note_credentials(struct rt_session *session);
/* Before the last pass: what dead children could not write is to be counted in it. */
void rt_watch_await_children(struct rt_session *session);
/* After a commit: leaves the session to the finisher. Sets @handed_over if it could. */
void rt_watch_hand_over(struct rt_session *session);
void rt_watch_end(struct rt_session *session);
