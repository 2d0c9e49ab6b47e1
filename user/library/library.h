/* SPDX-License-Identifier: MIT */
/* How the public functions start one of the program's own sessions. Call both with no lock. */
#pragma once

#include "user/protocol/options/config.h"

/* Writes to @own, if that has a function, and else to the options' output. */
int rt_library_start(const struct ringtrace_options *options, struct rt_own_output own,
		     struct ringtrace_session **session);
/* Delivers the log and, unless @err, the opening state, ahead of the caller's next event. */
int rt_library_started(int err);
