/* SPDX-License-Identifier: MIT */
/* From what a session was asked to write to, to its outputs. Errors are logged. */
#pragma once

#include "user/session/flusher.h"

/* Opens all of them, or leaves none. */
int rt_destinations_open(struct rt_session *session);
/* After the last boundary. Returns the first error of any. */
int rt_destinations_close(struct rt_session *session);
