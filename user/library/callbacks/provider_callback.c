// SPDX-License-Identifier: MIT
#include "user/library/callbacks/provider_callback.h"

#include <errno.h>
#include <stdlib.h>

#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/events/created.h"
#include "user/library/events/handles.h"
#include "user/library/events/registry.h"

struct rt_provider_callback *rt_provider_callbacks;
bool rt_provider_callbacks_silenced;

static bool exiting;
static struct rt_subscription *kept_subscriptions; /* where leak checkers find them */
static struct rt_provider_callback *kept_receivers;

static int check(const struct ringtrace_provider_options *options)
{
	int err = rt_check_size(options, sizeof(*options), "ringtrace_provider_options");

	if (err)
		return err;
	if (!options->name || !*options->name)
		return rt_fail(-EINVAL, "a provider needs a name; set options.name");
	return 0;
}

int rt_provider_callback_new(struct rt_provider_callback **out,
			     const struct ringtrace_provider_options *options)
{
	int err = check(options);
	struct rt_provider_callback *receiver = err ? NULL : malloc(sizeof(*receiver));
	struct ringtrace_provider *lasting = receiver ? rt_events_provider(options->name) : NULL;
	uintptr_t opened = lasting ? rt_handle_open(lasting, 0) : 0;

	if (!receiver)
		return err ?: rt_fail(-ENOMEM, "cannot create a provider: out of memory");
	if (!opened) {
		free(receiver);
		return rt_fail(-ENOSPC, "no room for the provider %.200s; use fewer names",
			       options->name);
	}
	*receiver = (struct rt_provider_callback){ .next = rt_provider_callbacks,
						   .handle = opened,
						   .writer = opened,
						   .name = lasting->name,
						   .callback = options->callback,
						   .context = options->context };
	*out = rt_provider_callbacks = receiver;
	return 0;
}

void rt_provider_callback_unsubscribe(struct rt_provider_callback *receiver,
				      struct rt_subscription *subscription)
{
	struct rt_subscription **link = &receiver->subscriptions;

	while (*link != subscription)
		link = &(*link)->next;
	*link = subscription->next;
	if (exiting) {
		subscription->next = kept_subscriptions;
		kept_subscriptions = subscription;
	} else {
		rt_subscription_free(subscription);
	}
}

static void destroy(struct rt_provider_callback *receiver)
{
	struct rt_provider_callback **link = &rt_provider_callbacks;

	while (*link != receiver)
		link = &(*link)->next;
	*link = receiver->next;
	rt_created_delete_all(receiver->writer);
	rt_handle_close(receiver->writer);
	while (receiver->subscriptions)
		rt_provider_callback_unsubscribe(receiver, receiver->subscriptions);
	if (exiting) {
		receiver->next = kept_receivers;
		kept_receivers = receiver;
	} else {
		free(receiver);
	}
}

struct rt_subscription *
rt_provider_callback_first_pending(const struct rt_provider_callback *receiver)
{
	for (struct rt_subscription *subscription = receiver->subscriptions; subscription;
	     subscription = subscription->next)
		if (subscription->pending && !receiver->doomed && !rt_provider_callbacks_silenced)
			return subscription;
	return NULL;
}

static void call(struct rt_provider_callback *receiver, bool last, struct rt_caller *caller)
{
	struct rt_subscription *subscription;

	receiver->claimed = true;
	receiver->caller = pthread_self();
	while ((subscription = rt_provider_callback_first_pending(receiver))) {
		struct ringtrace_request request = rt_subscription_take(subscription);
		int saved_errno = caller->saved_errno;

		subscription->calling = true;
		rt_events_leave(caller);
		receiver->callback(receiver->context, &request);
		errno = saved_errno;
		rt_events_enter(caller);
		subscription->calling = false;
		if (request.command == RINGTRACE_COMMAND_DISABLE)
			rt_provider_callback_unsubscribe(receiver, subscription);
	}
	receiver->claimed = false;
	if (receiver->doomed || last)
		destroy(receiver);
	rt_events_changed();
}

void rt_provider_callback_serve(struct rt_provider_callback *receiver, struct rt_caller *caller)
{
	call(receiver, false, caller);
}

bool rt_provider_callback_runs_here(const struct rt_provider_callback *receiver)
{
	return receiver->claimed && pthread_equal(receiver->caller, pthread_self());
}

struct rt_provider_callback *
rt_provider_callback_find(const struct ringtrace_provider_handle *handle)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (handle && receiver->handle == (uintptr_t)handle)
			return receiver;
	return NULL;
}

static bool is_unclaimed(uintptr_t receiver)
{
	return !((struct rt_provider_callback *)receiver)->claimed ||
	       rt_provider_callbacks_silenced;
}

void rt_provider_callback_delete(struct rt_provider_callback *receiver, struct rt_caller *caller)
{
	receiver->handle = 0;
	receiver->doomed = rt_provider_callback_runs_here(receiver);
	if (receiver->doomed)
		return;
	rt_events_wait(caller, is_unclaimed, (uintptr_t)receiver, RT_FOR_EVER);
	if (receiver->claimed)
		return;
	for (struct rt_subscription *subscription = receiver->subscriptions; subscription;
	     subscription = subscription->next)
		rt_subscription_close(subscription);
	call(receiver, true, caller);
}

void rt_provider_callbacks_keep(void)
{
	exiting = true;
}

void rt_provider_callbacks_forked(void)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next) {
		receiver->claimed = rt_provider_callback_runs_here(receiver);
		/* A callback that forked returns to its own subscription. */
		for (struct rt_subscription *next, *subscription = receiver->subscriptions;
		     subscription; subscription = next) {
			next = subscription->next;
			subscription->slot = RT_NO_SLOT;
			subscription->pending = 0;
			if (!receiver->claimed || !subscription->calling)
				rt_provider_callback_unsubscribe(receiver, subscription);
		}
	}
}
