// SPDX-License-Identifier: MIT
#include "user/library/supervisor.h"

#include <sys/param.h>
#include <sys/prctl.h>

#include "user/base/log.h"
#include "user/base/privileges.h"
#include "user/library/callbacks/callbacks.h"
#include "user/library/last_thread.h"
#include "user/library/live.h"
#include "user/library/messages.h"
#include "user/library/recorded.h"

#define PERIOD RT_SECOND

/* Returns how long to sleep, or 0 if no session is left. */
static uint64_t poll_sessions(bool program_ended)
{
	uint64_t now = rt_now(), sleep = PERIOD;
	bool needed = false;

	for_each_slot(slot) {
		if (!slot->session && !slot->recorder && !slot->journal)
			continue;
		if (program_ended || rt_recorded_is_over(slot) ||
		    (slot->deadline && slot->deadline <= now))
			rt_slot_close(slot);
		else if (slot->deadline)
			sleep = MIN(sleep, slot->deadline - now);
		needed |= !rt_slot_reap(slot);
	}
	return needed ? sleep : 0;
}

/* Returns how long to sleep, or 0 if nothing needs us. */
static uint64_t poll_once(bool program_ended)
{
	uint64_t sessions, server;

	if (program_ended || rt_last_thread_cannot_be_seen()) {
		rt_live_close();
		rt_live_end_clients();
	}
	sessions = poll_sessions(program_ended);
	server = rt_live_poll();
	if (rt_last_thread_may_have_ended())
		server = MIN(server, PERIOD);
	return sessions && server ? MIN(sessions, server) : sessions ?: server;
}

static void *supervise(void *unused)
{
	struct rt_caller self;
	uint64_t sleep = 0;

	prctl(PR_SET_NAME, "ringtrace-super");
	for (bool ending = false; !ending;) {
		bool program_ended;

		rt_sleep_unprivileged(&rt_supervisor.bell, sleep);
		rt_bell_arm(&rt_supervisor.bell);
		rt_callbacks_run();
		rt_messages_deliver();
		program_ended = rt_last_thread_has_ended();
		rt_caller_enter(&self, &rt_control);
		sleep = poll_once(program_ended);
		ending = rt_supervisor.paused || (!sleep && !rt_messages_waiting());
		rt_supervisor.running = !ending;
		rt_caller_leave(&self);
		rt_bell_ring(&rt_control.changed);
	}
	return unused;
}

int rt_supervisor_start(void)
{
	int err = rt_helper_start(&rt_supervisor, supervise);

	return err ? rt_fail(err, "cannot start a thread: %s; raise the limit on threads",
			     rt_strerror(err))
		   : 0;
}

static bool is_gone_or_needed(void)
{
	if (!rt_supervisor.running || poll_once(false))
		return true;
	rt_bell_ring(&rt_supervisor.bell);
	return false;
}

void rt_supervisor_join(struct rt_caller *caller)
{
	rt_wait_until(caller, is_gone_or_needed(), RT_SECOND);
	rt_helper_join(&rt_supervisor);
}
