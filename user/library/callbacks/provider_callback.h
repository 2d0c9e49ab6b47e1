/* SPDX-License-Identifier: MIT */
/*
 * A provider that the program has created, as the receiver of calls. One thread at a time makes
 * them. Use all this under the events' lock.
 */
#pragma once

#include "user/library/callbacks/subscription.h"
#include "user/library/events/helper.h"

struct rt_provider_callback {
	struct rt_provider_callback *next;
	uintptr_t handle; /* 0 once it is being deleted */
	uintptr_t writer; /* the same, but its events last through the closing calls */
	ringtrace_request_fn *callback;
	void *context;
	struct rt_subscription *subscriptions;
	bool claimed; /* by @caller, who alone calls it */
	bool doomed;  /* deleted by its own callback, so @caller frees it */
	pthread_t caller;
	const char *name;
};

extern struct rt_provider_callback *rt_provider_callbacks;
extern bool rt_provider_callbacks_silenced; /* the last calls have been made */

/* An error is logged. */
int rt_provider_callback_new(struct rt_provider_callback **receiver,
			     const struct ringtrace_provider_options *options);
struct rt_provider_callback *
rt_provider_callback_find(const struct ringtrace_provider_handle *handle);
/* Makes its closing calls and frees it. From its own callback, it only dooms it. */
void rt_provider_callback_delete(struct rt_provider_callback *receiver, struct rt_caller *caller);

struct rt_subscription *
rt_provider_callback_first_pending(const struct rt_provider_callback *receiver);
/* Makes an unclaimed one's pending calls, letting go of the lock for each. It may then be gone. */
void rt_provider_callback_serve(struct rt_provider_callback *receiver, struct rt_caller *caller);
/* Whether this thread is inside its callback. */
bool rt_provider_callback_runs_here(const struct rt_provider_callback *receiver);
void rt_provider_callback_unsubscribe(struct rt_provider_callback *receiver,
				      struct rt_subscription *subscription);

/* exit() may come from a handler that interrupted malloc(), so from then on nothing is freed. */
void rt_provider_callbacks_keep(void);
/* In the child of a fork, which has none of the sessions. */
void rt_provider_callbacks_forked(void);
