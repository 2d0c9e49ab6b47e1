/* SPDX-License-Identifier: MIT */
/* Takes a language runtime's records from a ring. */
#pragma once

#include "user/protocol/records/runtimes.h"
#include "user/session/sources/event_stacks.h"

/* @event has the record's thread, time and payload. Returns whether it gave an event. */
bool rt_runtime_take(struct rt_event_stacks *stacks, struct rt_pass *pass, int stream,
		     const struct nt_event *event);
