/* SPDX-License-Identifier: MIT */
/* When a session makes the boundaries that its outputs ask for. They lie between passes. */
#pragma once

#include "user/session/flusher.h"

/* Makes one if it is due. Returns in how many ns the next is. */
uint64_t rt_boundaries_poll(struct rt_session *session);
void rt_boundaries_make(struct rt_session *session, uint64_t time);
