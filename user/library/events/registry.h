/* SPDX-License-Identifier: MIT */
/*
 * The program's events, and which sessions take each. An event's bit for a slot is set only while
 * that slot's writer is open and has the event's schema, so an emit needs no lock.
 */
#pragma once

#include "ring/append.h"
#include "user/base/buffer.h"
#include "user/base/caller.h"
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

/* Under the lock, ringtrace_register_() and ringtrace_unregister_(). */
void rt_events_add(struct ringtrace_event *event, const struct ringtrace_declaration *declaration);
void rt_events_remove(struct ringtrace_event *event);
/* After adding an event, with no lock: loads the profiler if its stacks need names. */
void rt_events_prepare(uint32_t level);
/* Under the lock: whether its provider has a different event with its id. */
bool rt_events_clash(const struct ringtrace_declaration *declaration);
/* Under the lock: counts such an event as lost in each session that would take it. */
void rt_events_count_lost(const struct ringtrace_declaration *declaration);

/* Under the lock: the one lasting provider of that name, or NULL without room. */
struct ringtrace_provider *rt_events_provider(const char *name);
/* Whether any session asks such a provider for such events. Takes no lock. */
bool rt_events_wanted(const struct ringtrace_provider *provider, uint32_t level, uint64_t keywords);

/* Under the lock: the id that an attached slot's records of such an event carry. */
uint16_t rt_events_publish(unsigned slot, const struct ringtrace_declaration *declaration);

/* Under the lock, for one event. It need not be registered. */
void rt_event_turn_on(struct ringtrace_event *event, unsigned slot, uint16_t schema, bool stacks);
void rt_event_turn_off(struct ringtrace_event *event, unsigned slot);

/* Of all sessions so far. An event counts once for each session that takes it. */
struct rt_totals {
	uint64_t written, lost;
};

/* Under the lock. */
struct rt_totals rt_events_totals(void);
/* Adds what the rings of @slot have counted. */
void rt_totals_add(struct rt_totals *totals, unsigned slot);

/* Appends a u32 size and a packed schema for each event, once for each file that declares it. */
void rt_events_describe(struct rt_buffer *out);

/* For calls that may precede any session: forks hold the lock from now on. The library sets it. */
extern void (*rt_events_watch_forks)(void);

/* The events' lock, which is over callbacks, counters and runtimes too. Held across a fork. */
extern struct rt_lock rt_events;
/* For those who need not block signals. */
void rt_events_lock(void);
void rt_events_unlock(void);
