// SPDX-License-Identifier: MIT
#include "user/library/live.h"

#include <stdlib.h>
#include <sys/single_threaded.h>

#include "user/base/log.h"
#include "user/base/strview.h"
#include "user/base/unloading.h"
#include "user/library/commands.h"
#include "user/library/diagnostics/ports.h"
#include "user/session/outputs/probe.h"

/* Most children exec or exit before this, and would leave a socket behind. */
#define CHILD_DELAY (100 * RT_MS)
#define CLOSE_DEADLINE RT_SECOND
#define SILENT_SUSPENSION (5 * RT_SECOND)

static bool wanted, running;
static uint64_t not_before;

bool rt_live_is_allowed(void)
{
	return !rt_strview_in(rt_strview(getenv("RINGTRACE_DIAGNOSTICS") ?: ""), RT_WORDS_FOR_NO);
}

/*
 * The server can load nothing while the program has the loader's lock. It may have that while it is
 * held back for a tool, and does while it waits for the server to end before unloading this code.
 */
void rt_live_prepare(void)
{
	if (rt_live_is_allowed() &&
	    (rt_can_be_unloaded() || secure_getenv("DOTNET_DiagnosticPorts") ||
	     secure_getenv("DOTNET_DefaultDiagnosticPortSuspend")))
		rt_profiler_load((char[RT_WHY_SIZE]){ "" });
}

uint64_t rt_live_poll(void)
{
	uint64_t now = rt_now();

	if (running && rt_server_stopped()) {
		rt_server_join();
		running = false;
	}
	if (wanted && !running && now < not_before)
		return not_before - now;
	if (wanted && !running)
		wanted = running = rt_server_start(&rt_commands);
	return running ? RT_FOR_EVER : 0;
}

bool rt_live_open(void)
{
	if (!rt_live_is_allowed())
		return false;
	/* That registers for membarrier, which later would hold a session up for a grace period. */
	if (__libc_single_threaded)
		rt_why_no_rseq();
	rt_live_poll();
	if (!running)
		rt_ports_configure();
	wanted = true;
	not_before = 0;
	return rt_live_poll();
}

static bool is_resumed(void)
{
	return !rt_live_is_open() || !rt_ports_suspended();
}

void rt_live_await_resume(struct rt_caller *caller)
{
	if (rt_wait_until(caller, is_resumed(), SILENT_SUSPENSION))
		return;
	rt_log(RINGTRACE_WARNING,
	       "the program waits for a tool at a diagnostic port; start the tool, or add nosuspend to DOTNET_DiagnosticPorts");
	rt_wait_until(caller, is_resumed(), RT_FOR_EVER);
}

bool rt_live_is_open(void)
{
	return wanted && running;
}

void rt_live_close(void)
{
	wanted = false;
	if (running)
		rt_server_stop();
	for_each_slot(slot)
		if (slot->client && slot->session)
			rt_session_hurry(slot->session);
}

bool rt_live_end_clients(void)
{
	bool gone = true;

	for_each_slot(slot) {
		if (!slot->client || !slot->session)
			continue;
		rt_session_hurry(slot->session);
		rt_slot_close(slot);
		gone &= rt_slot_reap(slot);
	}
	return gone;
}

bool rt_live_pause(void)
{
	not_before = rt_now() + CHILD_DELAY;
	if (running)
		rt_server_stop();
	rt_live_poll();
	return !running;
}

void rt_live_await_close(struct rt_caller *caller)
{
	rt_wait_until(caller, wanted || !running || rt_server_stopped(), CLOSE_DEADLINE);
}

bool rt_live_forked(bool follow)
{
	rt_ports_forget();
	running = false;
	wanted &= follow;
	not_before = rt_now() + CHILD_DELAY;
	return wanted;
}
