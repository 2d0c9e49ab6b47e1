/* SPDX-License-Identifier: MIT */
/* What sessions get from a language runtime. The calls are those of user/library/program.h. */
#pragma once

#include "ring/spare.h"
#include "user/library/events/registry.h"
#include "user/protocol/records/runtimes.h"

/* Waits for the sessions to have all changes, while they take any, and for the thread to go. */
void rt_code_wait(void);

/* These need the events' lock. */
void rt_code_open(unsigned slot);
bool rt_code_close(unsigned slot);
void rt_code_forked(void);
void rt_heap_open(unsigned slot, const char *providers);
void rt_heap_close(unsigned slot);
void rt_heap_forked(void);

/* Under the events' lock, into an open slot. False if there is no room yet. */
bool rt_runtime_send(unsigned slot, uint64_t time, struct rt_runtime_head head, const void *data,
		     size_t size);

/* After that has failed: lets go of the lock until there may be room, or for a few ms. */
void rt_runtime_await_room(unsigned slot, struct rt_caller *caller);
