/* SPDX-License-Identifier: MIT */
/*
 * A subscription joins a provider's callback to a session that names the provider, and holds the
 * requests that the callback has yet to get. Use all this under the events' lock.
 */
#pragma once

#include <sys/queue.h>

#include "user/protocol/options/providers.h"

#define RT_NO_SLOT RINGTRACE_MAX_SESSIONS

struct rt_subscription {
	TAILQ_ENTRY(rt_subscription) link;
	struct rt_provider_callback *provider;
	unsigned slot;	  /* RT_NO_SLOT once the session has ended */
	unsigned pending; /* a bit for each enum ringtrace_command; they are made in that order */
	bool calling, closing;
	struct rt_interest interest;
	struct ringtrace_request request;
	struct ringtrace_argument arguments[];
};

extern TAILQ_HEAD(rt_subscriptions, rt_subscription) rt_subscriptions;
/* exit() may come from a handler that interrupted malloc(), so from then on nothing is freed. */
extern bool rt_callbacks_exiting;

/* Oldest first. The body may end @each. */
#define for_each_subscription(each)                                                  \
	for (struct rt_subscription * next_, *each = TAILQ_FIRST(&rt_subscriptions); \
	     (each) && (next_ = TAILQ_NEXT(each, link), true); (each) = next_)

/* Of a request whose callback is running. */
static inline const struct rt_subscription *
rt_subscription_of(const struct ringtrace_request *request)
{
	return (const void *)((const char *)request->arguments -
			      offsetof(struct rt_subscription, arguments));
}

/* NULL if @providers does not name @provider, or if memory ran out, which is logged. */
struct rt_subscription *rt_subscription_new(const char *provider, const char *providers,
					    unsigned slot, uint64_t session);
void rt_subscription_end(struct rt_subscription *subscription);

/* False if the subscription is closing, and takes no more. */
bool rt_subscription_ask(struct rt_subscription *subscription, enum ringtrace_command command);
void rt_subscription_close(struct rt_subscription *subscription);
/* The session waits no longer. It stays only if the callback is still owed a DISABLE. */
void rt_subscription_abandon(struct rt_subscription *subscription);
