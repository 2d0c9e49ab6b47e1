/* SPDX-License-Identifier: MIT */
/* Has every flusher write what it holds, and waits a bounded time for that. */
#pragma once

#include "user/library/control.h"

/* ringtrace_flush(), under the control lock. */
int rt_flush(struct rt_caller *caller);
