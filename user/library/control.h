/* SPDX-License-Identifier: MIT */
/* The table of the program's sessions, and its lock. Nobody waits for I/O while holding that. */
#pragma once

#include "user/library/events/helper.h"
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

/* The control lock. Taken before the events' lock. The supervisor wakes those who wait under it. */
extern struct rt_lock rt_control;
