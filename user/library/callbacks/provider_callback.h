/* SPDX-License-Identifier: MIT */
/*
 * A provider that the program has created, and the calls of its callback. Only one thread at a time
 * makes them, and never under a lock of ours. Use all this under the events' lock.
 */
#pragma once

#include "user/library/callbacks/subscription.h"
#include "user/library/events/helper.h"

struct rt_provider_callback {
	LIST_ENTRY(rt_provider_callback) link;
	uintptr_t handle; /* 0 once it is being deleted */
	uintptr_t writer; /* the same, but its events last through the closing calls */
	ringtrace_request_fn *callback;
	void *context;
	bool claimed; /* by @caller, who alone calls it */
	bool deleted; /* by its own callback, so @caller frees it */
	pthread_t caller;
	const char *name;
};

extern LIST_HEAD(rt_provider_callbacks, rt_provider_callback) rt_provider_callbacks;
extern bool rt_provider_callbacks_silenced; /* the last calls have been made */

#define for_each_provider(each)                                                            \
	for (struct rt_provider_callback *each = LIST_FIRST(&rt_provider_callbacks); each; \
	     (each) = LIST_NEXT(each, link))

/* An error is logged. */
int rt_provider_callback_new(struct rt_provider_callback **provider,
			     const struct ringtrace_provider_options *options);
struct rt_provider_callback *
rt_provider_callback_find(const struct ringtrace_provider_handle *handle);
/* Makes its closing calls and frees it. From its own callback: frees it once that has returned. */
void rt_provider_callback_delete(struct rt_provider_callback *provider, struct rt_caller *caller);

/* Whether its callback has a request to get. */
bool rt_subscription_is_due(const struct rt_subscription *subscription);
/* Makes an unclaimed one's pending calls, letting go of the lock for each. It may then be gone. */
void rt_provider_callback_serve(struct rt_provider_callback *provider, struct rt_caller *caller);
/* Whether this thread is inside its callback. */
bool rt_provider_callback_runs_here(const struct rt_provider_callback *provider);

/* In the child of a fork, which has none of the sessions. */
void rt_provider_callbacks_forked(void);
