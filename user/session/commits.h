/* SPDX-License-Identifier: MIT */
/* Keeps the journal of a session's ring file or finisher, if it has either, up with its trace. */
#pragma once

#include "user/session/flusher.h"

/* Once the outputs are open. Gives the ring file up unless the trace is a file. */
void rt_commits_begin(struct rt_session *session);
/* After each pass and each boundary: notes how far the trace is, and frees the rings' space. */
void rt_commits_make(struct rt_session *session);
/* After that: waits, not for long, until a reader has all of it. */
void rt_commits_deliver(struct rt_session *session);
void rt_commits_end(struct rt_session *session);
