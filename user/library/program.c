// SPDX-License-Identifier: MIT
#include "user/library/program.h"

#include "user/library/alloc/alloc.h"
#include "user/library/callbacks/callbacks.h"
#include "user/library/counters/counters.h"
#include "user/library/runtimes/reported.h"
#include "user/library/runtimes/runtimes.h"

void rt_program_open(unsigned slot, const char *providers, uint64_t session)
{
	rt_events_lock();
	rt_code_open(slot);
	rt_heap_open(slot, providers);
	rt_counters_open(slot, providers);
	rt_reported_open(slot, providers);
	rt_callbacks_open(slot, providers, session);
	rt_events_unlock();
}

/* Under the events' lock. */
static bool close_reports(unsigned slot)
{
	if (!rt_counters_close(slot))
		return false;
	rt_heap_close(slot);
	rt_reported_close(slot);
	return true;
}

/* A closing call may still update a counter, report a heap or load code. */
bool rt_program_close(unsigned slot)
{
	bool closed;

	rt_events_lock();
	closed = rt_callbacks_close(slot) && close_reports(slot) && rt_code_close(slot);
	rt_events_unlock();
	return closed;
}

/* The child has one thread, so nothing is locked or waited for. */
void rt_program_forked(void)
{
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		close_reports(slot);
	rt_code_forked();
	rt_heap_forked();
	rt_alloc_forked();
	rt_callbacks_forked();
}

void rt_program_join(void)
{
	rt_callbacks_join();
	rt_code_wait();
}

void rt_program_finish(void)
{
	rt_counters_exit();
	rt_code_wait();
}
