// SPDX-License-Identifier: MIT
#include "user/library/callbacks/subscription.h"

#include <stdlib.h>
#include <string.h>

#include "user/base/log.h"
#include "user/base/strings.h"

struct rt_subscriptions rt_subscriptions = TAILQ_HEAD_INITIALIZER(rt_subscriptions);
bool rt_callbacks_exiting;

static struct rt_subscriptions kept = TAILQ_HEAD_INITIALIZER(kept); /* for leak checkers */

struct rt_subscription *rt_subscription_new(const char *provider, const char *providers,
					    unsigned slot, uint64_t session)
{
	struct rt_interest interest;
	struct rt_subscription *subscription;
	const char *at;

	if (!rt_providers_interest(providers, provider, &interest))
		return NULL;
	subscription = calloc(1, sizeof(*subscription) + interest.argument_count *
								 sizeof(*subscription->arguments));
	if (!subscription || interest.arguments.failed) {
		rt_log(RINGTRACE_ERROR, "%.200s will not hear of a session: out of memory",
		       provider);
		rt_buffer_free(&interest.arguments);
		free(subscription);
		return NULL;
	}
	subscription->slot = slot;
	subscription->interest = interest;
	subscription->request = (struct ringtrace_request){
		.size = sizeof(subscription->request),
		.level = interest.level,
		.keywords = interest.keywords,
		.session = session,
		.provider = provider,
		.arguments = subscription->arguments,
		.argument_count = interest.argument_count,
	};
	at = (const char *)interest.arguments.data;
	for (size_t i = 0; i < interest.argument_count; i++) {
		subscription->arguments[i].key = rt_next_string(&at);
		subscription->arguments[i].value = rt_next_string(&at);
	}
	TAILQ_INSERT_TAIL(&rt_subscriptions, subscription, link);
	return subscription;
}

void rt_subscription_end(struct rt_subscription *subscription)
{
	TAILQ_REMOVE(&rt_subscriptions, subscription, link);
	if (rt_callbacks_exiting) {
		TAILQ_INSERT_TAIL(&kept, subscription, link);
		return;
	}
	rt_buffer_free(&subscription->interest.arguments);
	free(subscription);
}

bool rt_subscription_ask(struct rt_subscription *subscription, enum ringtrace_command command)
{
	if (!subscription->closing)
		subscription->pending |= 1u << command;
	return !subscription->closing;
}

void rt_subscription_close(struct rt_subscription *subscription)
{
	if (subscription->interest.rundown)
		rt_subscription_ask(subscription, RINGTRACE_COMMAND_CAPTURE_STATE);
	rt_subscription_ask(subscription, RINGTRACE_COMMAND_DISABLE);
	subscription->closing = true;
}

void rt_subscription_abandon(struct rt_subscription *subscription)
{
	bool enabled = !(subscription->pending & 1u << RINGTRACE_COMMAND_ENABLE);

	subscription->slot = RT_NO_SLOT;
	subscription->pending &= 1u << RINGTRACE_COMMAND_DISABLE;
	if (!enabled)
		rt_subscription_end(subscription);
}

const char *ringtrace_request_argument(const struct ringtrace_request *request, const char *key)
{
	for (size_t i = request && key ? request->argument_count : 0; i--;)
		if (!strcasecmp(request->arguments[i].key, key))
			return request->arguments[i].value;
	return NULL;
}
