// SPDX-License-Identifier: MIT
#include "user/library/control.h"

#include "user/base/log.h"

struct rt_slot rt_slots[RINGTRACE_MAX_SESSIONS];
struct rt_lock rt_control = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static uintptr_t last_handle; /* never reused, so a stale one is harmless */

struct rt_slot *rt_slot_find(uintptr_t handle)
{
	for_each_slot(slot)
		if (handle && slot->handle == handle)
			return slot;
	return NULL;
}

static unsigned count_clients(void)
{
	unsigned clients = 0;

	for_each_slot(slot)
		clients += slot->client && !rt_slot_reap(slot);
	return clients;
}

static struct rt_slot *first_vacant(void)
{
	for_each_slot(slot)
		if (!slot->handle && !slot->retired)
			return slot;
	return NULL;
}

bool rt_slot_is_left_for_client(void)
{
	return count_clients() < RT_MAX_CLIENTS && first_vacant();
}

struct rt_slot *rt_slot_claim(bool client)
{
	unsigned clients = count_clients();
	struct rt_slot *vacant = first_vacant();

	if (!vacant || (client && clients >= RT_MAX_CLIENTS)) {
		rt_log(client ? RINGTRACE_WARNING : RINGTRACE_ERROR,
		       "%d sessions%s are running, which is the most; stop one first",
		       vacant ? RT_MAX_CLIENTS : RINGTRACE_MAX_SESSIONS,
		       vacant ? " of clients" : "");
		return NULL;
	}
	vacant->index = vacant - rt_slots;
	vacant->handle = ++last_handle;
	vacant->client = client;
	return vacant;
}
