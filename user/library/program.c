// SPDX-License-Identifier: MIT
#include "user/library/program.h"

#include "user/library/callbacks/callbacks.h"
#include "user/library/control.h"
#include "user/library/counters/counters.h"
#include "user/library/events/helper.h"
#include "user/library/runtimes/reported.h"
#include "user/library/runtimes/runtimes.h"

void rt_program_open(unsigned slot, const char *providers, uint64_t session)
{
	rt_events_tell(&rt_control_bell);
	rt_code_open(slot);
	rt_heap_open(slot, providers);
	rt_counters_open(slot, providers);
	rt_reported_open(slot, providers);
	rt_callbacks_open(slot, providers, session);
}

/* A closing call may still update a counter. */
bool rt_program_close(unsigned slot)
{
	if (!rt_callbacks_close(slot) || !rt_counters_close(slot) || !rt_code_close(slot))
		return false;
	rt_heap_close(slot);
	rt_reported_close(slot);
	return true;
}

void rt_program_forked(void)
{
	rt_code_forked();
	rt_heap_forked();
	rt_counters_forked();
	rt_reported_forked();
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
