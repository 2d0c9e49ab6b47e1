// SPDX-License-Identifier: MIT
#include "user/library/flush.h"

#include <errno.h>

#include "user/session/outputs/inbox.h"

#define DEADLINE (2 * RT_SECOND)
/* A client that does not read must not hold the program up, nor make its call fail. */
#define CLIENTS_DEADLINE (100 * RT_MS)

/* Its reader may be the very thread that flushes. */
static bool is_full_listener(const struct rt_slot *slot)
{
	return slot->own.open == rt_inbox_open && rt_inbox_is_full(slot->own.context);
}

static bool all_flushed(bool of_clients)
{
	for_each_slot(slot)
		if (slot->session && slot->client == of_clients && !is_full_listener(slot) &&
		    !rt_session_flushed(slot->session))
			return false;
	return true;
}

int rt_flush(struct rt_caller *caller)
{
	for_each_slot(slot)
		if (slot->session)
			rt_session_flush(slot->session);
	rt_wait_until(caller, all_flushed(true), CLIENTS_DEADLINE);
	return rt_wait_until(caller, all_flushed(false), DEADLINE) ? 0 : -ETIMEDOUT;
}
