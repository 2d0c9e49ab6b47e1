// SPDX-License-Identifier: MIT
#include "user/library/control.h"

#include <sys/param.h>

#include "ring/clock.h"
#include "user/base/log.h"

/* Several threads may wait, and one can arm their bell again before another has slept. */
#define WAIT_SLICE (5 * RT_MS)

struct rt_slot rt_slots[RINGTRACE_MAX_SESSIONS];
uint32_t rt_control_bell;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t waiters_bell;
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

void rt_control_enter(struct rt_caller *caller)
{
	rt_caller_enter(caller, &lock);
}

void rt_control_leave(const struct rt_caller *caller)
{
	rt_caller_leave(caller, &lock);
}

bool rt_control_wait(struct rt_caller *caller, bool (*done)(uintptr_t), uintptr_t argument,
		     uint64_t ns)
{
	uint64_t start = rt_now();

	for (rt_bell_arm(&waiters_bell); !done(argument); rt_bell_arm(&waiters_bell)) {
		uint64_t waited = rt_now() - start;

		if (waited > ns)
			return false;
		rt_control_leave(caller);
		rt_bell_sleep(&waiters_bell, WAIT_SLICE + MIN(waited / 16, RT_SECOND));
		rt_control_enter(caller);
	}
	return true;
}

void rt_control_wake_waiters(void)
{
	rt_bell_ring(&waiters_bell);
}
