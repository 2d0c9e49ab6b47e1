// SPDX-License-Identifier: MIT
#include "user/library/snapshot.h"

#include "user/library/control.h"
#include "user/session/outputs/flight/flight.h"

static bool has_flight[RINGTRACE_MAX_SESSIONS];
static uint64_t next_allowed;

void rt_snapshot_allow(unsigned slot, bool allowed)
{
	rt_atomic_store(&has_flight[slot], allowed && rt_writers[slot].set.header->flight, SEQ_CST);
	if (has_flight[slot])
		rt_atomic_store(&next_allowed, 0, RELAXED); /* a forked child has its own */
}

/* Counts as one of the writer's users, so that the rings stay mapped. */
static void ask(unsigned slot)
{
	struct ring_writer *writer = &rt_writers[slot];

	__atomic_fetch_add(&writer->users[0].count, 1, __ATOMIC_SEQ_CST);
	if (rt_atomic_load(&has_flight[slot], SEQ_CST)) {
		rt_atomic_store(&writer->set.header->snapshot, 1, RELEASE);
		rt_bell_ring(writer->bell);
	}
	__atomic_fetch_sub(&writer->users[0].count, 1, __ATOMIC_RELEASE);
}

int ringtrace_snapshot(void)
{
	uint64_t now = rt_now(), allowed = rt_atomic_load(&next_allowed, RELAXED);
	RT_KEEP_ERRNO;
	unsigned slot = 0;

	while (slot < RINGTRACE_MAX_SESSIONS && !rt_atomic_load(&has_flight[slot], RELAXED))
		slot++;
	if (slot == RINGTRACE_MAX_SESSIONS)
		return -ENOENT;
	if (now < allowed ||
	    !__atomic_compare_exchange_n(&next_allowed, &allowed, now + RT_SNAPSHOT_INTERVAL, false,
					 __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return -EAGAIN;
	for (; slot < RINGTRACE_MAX_SESSIONS; slot++)
		ask(slot);
	return 0;
}

uint32_t rt_snapshot_command(struct rt_call *call)
{
	struct rt_flight *flight = NULL;
	RT_GUARD(caller, &rt_control);

	for_each_slot(slot)
		if (!flight && slot->session && slot->running)
			flight = rt_session_flight(slot->session);
	return rt_flight_serve(flight, call);
}
