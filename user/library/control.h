/* SPDX-License-Identifier: MIT */
/* The program's sessions, and the lock over them. Nobody waits for I/O while holding it. */
#pragma once

#include "user/base/caller.h"
#include "user/library/slot.h"

extern struct rt_slot rt_slots[RINGTRACE_MAX_SESSIONS];

#define for_each_slot(slot) \
	for (struct rt_slot *slot = rt_slots; (slot) < rt_slots + RINGTRACE_MAX_SESSIONS; (slot)++)

/* Clients leave the program some sessions of its own. */
#define RT_MAX_CLIENTS 12

/* NULL if that session is gone. */
struct rt_slot *rt_slot_find(uintptr_t handle);
/* A vacant slot with a new handle, or NULL, logged. */
struct rt_slot *rt_slot_claim(bool client);
bool rt_slot_is_left_for_client(void);

/* The supervisor's. Rung when there is something for it, or for a thread in rt_control_wait(). */
extern uint32_t rt_control_bell;

void rt_control_enter(struct rt_caller *caller);
void rt_control_leave(const struct rt_caller *caller);

/*
 * Lets go of the lock, and takes signals again, until @done or for @ns at most. @done is called
 * with the lock held, and its last result is returned.
 */
bool rt_control_wait(struct rt_caller *caller, bool (*done)(uintptr_t), uintptr_t argument,
		     uint64_t ns);
void rt_control_wake_waiters(void);
