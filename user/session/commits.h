/* SPDX-License-Identifier: MIT */
/* Keeps a session's ring file or its finisher, if it has either, in step with its trace. */
#pragma once

#include "user/session/flusher.h"

/* Once the outputs are open. Gives the ring file up unless the trace is a file. */
void rt_commits_begin(struct rt_session *session);
/* After each pass and each boundary: notes how far the trace is, and frees the rings' space. */
void rt_commits_make(struct rt_session *session);
/* After that: waits, not for long, until a reader has all of it. */
void rt_commits_deliver(struct rt_session *session);
void rt_commits_end(struct rt_session *session);

/* The events and losses of the segments that @sink has yet to finish, and those it is to tell of.
 */
uint64_t rt_commits_unwritten(const struct rt_sink *sink);
