/* SPDX-License-Identifier: MIT */
/* The program's events, and which of the sessions' slots each is on for. */
#pragma once

#include "ring/append.h"
#include "user/include/ringtrace.h"

/* In an event's @sessions, each slot has a bit, and this much higher one that asks for stacks. */
#define RT_STACKS_SHIFT RINGTRACE_MAX_SESSIONS

extern struct ring_writer rt_writers[RINGTRACE_MAX_SESSIONS] __attribute__((visibility("hidden")));

/* Whether a session with @providers can expect stacks. */
bool rt_events_have_stacks(const char *providers);
/*
 * Before a session that this process will flush: loads the profiler if stacks will need names, and
 * from now on does so for events that come later. Takes the dynamic linker's lock, so hold none.
 */
void rt_events_prepare_names(const char *providers);
/* Turns on the events that @providers takes, now and as they come. Open the slot's writer first. */
void rt_events_attach(unsigned slot, const char *providers);
/* Turns them off; the slot's writer can then be closed. */
void rt_events_detach(unsigned slot);

/* Held across a fork. */
void rt_events_lock(void);
void rt_events_unlock(void);
