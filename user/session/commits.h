/* SPDX-License-Identifier: MIT */
/* Keeps a session's ring file, if it has one, in step with its trace. See ring_file.h. */
#pragma once

#include "user/session/flusher.h"

/* Once the outputs are open. Gives the ring file up unless the trace is a file. */
void rt_commits_begin(struct rt_session *session);
/* After each pass and each seam: waits for the trace's writes, and frees the rings' space. */
void rt_commits_make(struct rt_session *session);
void rt_commits_end(struct rt_session *session);
