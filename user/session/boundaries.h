/* SPDX-License-Identifier: MIT */
/* When a session makes the boundaries that its outputs ask for. They lie between passes. */
#pragma once

#include "user/session/flusher.h"

/* Before a pass: shortens its span if an output has no room for all that waits. */
bool rt_boundaries_shorten_pass(struct rt_session *session);
/* After such a pass. */
void rt_boundaries_leave_rest(struct rt_session *session);
/* Makes one if it is due. Returns in how many ns the next is. */
uint64_t rt_boundaries_poll(struct rt_session *session);
void rt_boundaries_make(struct rt_session *session);
