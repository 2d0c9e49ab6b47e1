// SPDX-License-Identifier: MIT
#include "user/library/callbacks/provider_callback.h"

#include <stdlib.h>

#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/events/created.h"
#include "user/library/events/handles.h"

struct rt_provider_callbacks rt_provider_callbacks;
bool rt_provider_callbacks_silenced;

int rt_provider_callback_new(struct rt_provider_callback **out,
			     const struct ringtrace_provider_options *options)
{
	int err = rt_check_size(options, sizeof(*options), "ringtrace_provider_options");
	struct rt_provider_callback *provider;
	struct ringtrace_provider *lasting;
	uintptr_t opened;

	if (err)
		return err;
	if (!options->name || !*options->name)
		return rt_fail(-EINVAL, "a provider needs a name; set options.name");
	provider = malloc(sizeof(*provider));
	if (!provider)
		return rt_fail(-ENOMEM, "cannot create a provider: out of memory");
	lasting = rt_events_provider(options->name);
	opened = lasting ? rt_handle_open(lasting, 0) : 0;
	if (!opened) {
		free(provider);
		return rt_fail(-ENOSPC, "no room for the provider %.200s; use fewer names",
			       options->name);
	}
	*provider = (struct rt_provider_callback){ .handle = opened,
						   .writer = opened,
						   .name = lasting->name,
						   .callback = options->callback,
						   .context = options->context };
	LIST_INSERT_HEAD(&rt_provider_callbacks, provider, link);
	*out = rt_handle_entry(opened)->callback = provider;
	return 0;
}

static void destroy(struct rt_provider_callback *provider)
{
	rt_created_delete_all(provider->writer);
	rt_handle_close(provider->writer);
	for_each_subscription(subscription)
		if (subscription->provider == provider)
			rt_subscription_end(subscription);
	/* With no handle it is inert, and in the list a leak checker finds it. */
	if (rt_callbacks_exiting)
		return;
	LIST_REMOVE(provider, link);
	free(provider);
}

bool rt_subscription_is_due(const struct rt_subscription *subscription)
{
	return subscription->pending && !subscription->provider->deleted &&
	       !rt_provider_callbacks_silenced;
}

static struct rt_subscription *first_due(const struct rt_provider_callback *provider)
{
	for_each_subscription(subscription)
		if (subscription->provider == provider && rt_subscription_is_due(subscription))
			return subscription;
	return NULL;
}

static void call(struct rt_provider_callback *provider, bool last, struct rt_caller *caller)
{
	struct rt_subscription *subscription;

	provider->claimed = true;
	provider->caller = pthread_self();
	while ((subscription = first_due(provider))) {
		struct ringtrace_request request = subscription->request;

		request.command = __builtin_ctz(subscription->pending);
		subscription->pending &= subscription->pending - 1;
		subscription->calling = true;
		rt_caller_leave(caller);
		provider->callback(provider->context, &request);
		rt_caller_return(caller);
		subscription->calling = false;
		if (request.command == RINGTRACE_COMMAND_DISABLE)
			rt_subscription_end(subscription);
	}
	provider->claimed = false;
	if (provider->deleted || last)
		destroy(provider);
	rt_events_changed();
}

void rt_provider_callback_serve(struct rt_provider_callback *provider, struct rt_caller *caller)
{
	if (first_due(provider))
		call(provider, false, caller);
}

bool rt_provider_callback_runs_here(const struct rt_provider_callback *provider)
{
	return provider->claimed && pthread_equal(provider->caller, pthread_self());
}

struct rt_provider_callback *
rt_provider_callback_find(const struct ringtrace_provider_handle *handle)
{
	struct rt_provider_callback *provider =
		rt_handle_provider(handle) ? rt_handle_entry((uintptr_t)handle)->callback : NULL;

	return provider && provider->handle ? provider : NULL;
}

void rt_provider_callback_delete(struct rt_provider_callback *provider, struct rt_caller *caller)
{
	provider->handle = 0;
	provider->deleted = rt_provider_callback_runs_here(provider);
	if (provider->deleted)
		return;
	rt_wait_until(caller, !provider->claimed || rt_provider_callbacks_silenced, RT_FOR_EVER);
	if (provider->claimed)
		return;
	for_each_subscription(subscription)
		if (subscription->provider == provider)
			rt_subscription_close(subscription);
	call(provider, true, caller);
}

void rt_provider_callbacks_forked(void)
{
	for_each_provider(provider)
		provider->claimed = rt_provider_callback_runs_here(provider);
	for_each_subscription(subscription) {
		subscription->slot = RT_NO_SLOT;
		subscription->pending = 0;
		/* A callback that forked returns to its own subscription. */
		if (!subscription->provider->claimed || !subscription->calling)
			rt_subscription_end(subscription);
	}
}
