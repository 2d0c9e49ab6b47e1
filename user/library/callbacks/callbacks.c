// SPDX-License-Identifier: MIT
#include "user/library/callbacks/callbacks.h"

#include <unistd.h>

#include "user/base/log.h"
#include "user/library/callbacks/provider_callback.h"
#include "user/library/events/handles.h"

#define TIMEOUT RT_SECOND

static struct session {
	const char *providers; /* NULL unless it is open */
	uint64_t id;
	uint64_t deadline; /* for its closing calls; 0 before them */
} sessions[RINGTRACE_MAX_SESSIONS];

static pid_t owner;
static void deliver(struct rt_caller *self);
static struct rt_helper helper = { .name = "ringtrace-call", .work = deliver };
static __thread bool not_from_here __attribute__((tls_model("initial-exec")));

static bool is_needed(void)
{
	return !TAILQ_EMPTY(&rt_subscriptions);
}

static struct rt_provider_callback *first_waiting(void)
{
	for_each_subscription(each)
		if (!each->provider->claimed && each->provider->handle &&
		    rt_subscription_is_due(each))
			return each->provider;
	return NULL;
}

static void deliver(struct rt_caller *self)
{
	while (is_needed()) {
		struct rt_provider_callback *provider = first_waiting();

		if (provider)
			rt_provider_callback_serve(provider, self);
		else if (!rt_helper_sleep(&helper, self, RT_FOR_EVER))
			break;
	}
}

static void wake(void)
{
	if (!is_needed() || helper.running)
		rt_bell_ring(&helper.bell);
	else if (not_from_here)
		rt_events_changed();
	else if (!rt_provider_callbacks_silenced)
		rt_helper_wake(&helper);
}

static void subscribe(struct rt_provider_callback *provider, unsigned slot, bool known)
{
	struct rt_subscription *subscription =
		provider->handle && provider->callback
			? rt_subscription_new(provider->name, sessions[slot].providers, slot,
					      sessions[slot].id)
			: NULL;

	if (!subscription)
		return;
	subscription->provider = provider;
	if (!known) {
		rt_subscription_ask(subscription, RINGTRACE_COMMAND_ENABLE);
		rt_subscription_ask(subscription, RINGTRACE_COMMAND_CAPTURE_STATE);
	}
	if (sessions[slot].deadline)
		rt_subscription_close(subscription);
}

void rt_callbacks_open(unsigned slot, const char *list, uint64_t session)
{
	bool known = sessions[slot].id == session;

	sessions[slot] = (struct session){ list ?: "", session, 0 };
	owner = getpid();
	for_each_provider(provider)
		subscribe(provider, slot, known);
	wake();
}

/* Of one slot, or of all for RT_NO_SLOT. */
static bool all_delivered(unsigned slot)
{
	for_each_subscription(subscription)
		if ((subscription->pending || subscription->calling) &&
		    subscription->slot != RT_NO_SLOT &&
		    (slot == RT_NO_SLOT || slot == subscription->slot))
			return rt_provider_callbacks_silenced;
	return true;
}

static void begin_closing(unsigned slot)
{
	if (sessions[slot].deadline)
		return;
	sessions[slot].deadline = rt_now() + TIMEOUT;
	for_each_subscription(subscription)
		if (subscription->slot == slot)
			rt_subscription_close(subscription);
	rt_bell_ring(&helper.bell);
}

bool rt_callbacks_close(unsigned slot)
{
	begin_closing(slot);
	if (!all_delivered(slot) && rt_now() < sessions[slot].deadline)
		return false;
	sessions[slot].providers = NULL;
	for_each_subscription(subscription) {
		if (subscription->slot != slot)
			continue;
		if (!rt_provider_callbacks_silenced)
			rt_log(RINGTRACE_WARNING,
			       "a session ended without the state of %.200s; callbacks must return within a second",
			       subscription->provider->name);
		rt_subscription_abandon(subscription);
	}
	rt_bell_ring(&helper.bell);
	return true;
}

int rt_callbacks_capture(const char *name)
{
	struct rt_strview pattern = rt_strview(*name ? name : "*");
	int count = 0;
	RT_GUARD(caller, &rt_events);

	for_each_subscription(subscription)
		if (rt_strview_matches(pattern, subscription->provider->name))
			count += rt_subscription_ask(subscription, RINGTRACE_COMMAND_CAPTURE_STATE);
	wake();
	return count;
}

void rt_callbacks_not_from_here(void)
{
	not_from_here = true;
}

void rt_callbacks_run(void)
{
	RT_GUARD(caller, &rt_events);

	if (!helper.running)
		wake();
}

void rt_callbacks_forked(void)
{
	owner = getpid();
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		sessions[slot].providers = NULL;
	rt_provider_callbacks_forked();
}

/* A callback does not wait for itself, nor a child of a raw clone for its parent's thread. */
static bool wait_for_all(struct rt_caller *caller)
{
	for_each_provider(provider)
		if (rt_provider_callback_runs_here(provider))
			return true;
	return owner != getpid() || rt_wait_until(caller, all_delivered(RT_NO_SLOT), TIMEOUT);
}

bool rt_callbacks_wait(void)
{
	RT_GUARD(caller, &rt_events);

	return wait_for_all(&caller);
}

void rt_callbacks_exit(void)
{
	RT_GUARD(caller, &rt_events);

	rt_callbacks_exiting = true;
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		begin_closing(slot);
	wait_for_all(&caller);
	rt_provider_callbacks_silenced = true;
	rt_events_changed();
}

void rt_callbacks_join(void)
{
	RT_GUARD(caller, &rt_events);

	rt_wait_until(&caller, !helper.running || is_needed(), TIMEOUT);
	rt_helper_join(&helper);
}

int ringtrace_provider_create(const struct ringtrace_provider_options *options,
			      struct ringtrace_provider_handle **handle)
{
	struct rt_provider_callback *provider;
	int err;

	rt_events_watch_forks();
	RT_GUARD(caller, &rt_events);
	err = rt_provider_callback_new(&provider, options);
	if (handle)
		*handle = err ? NULL : (struct ringtrace_provider_handle *)provider->handle;
	if (err)
		return err;
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (sessions[slot].providers)
			subscribe(provider, slot, false);
	/* Here, as our caller may hold the dynamic linker's lock, which the callback may need. */
	rt_provider_callback_serve(provider, &caller);
	wake();
	return 0;
}

int ringtrace_provider_delete(struct ringtrace_provider_handle *handle)
{
	RT_GUARD(caller, &rt_events);
	struct rt_provider_callback *provider = rt_provider_callback_find(handle);

	if (provider)
		rt_provider_callback_delete(provider, &caller);
	rt_bell_ring(&helper.bell);
	return provider ? 0 : -ESRCH;
}

void ringtrace_provider_at_exit_(struct ringtrace_provider_handle *handle)
{
	if (rt_handle_provider(handle))
		rt_callbacks_exit();
}

int ringtrace_capture_state(const char *name)
{
	return !rt_callbacks_capture(name ?: "") || rt_callbacks_wait() ? 0 : -ETIMEDOUT;
}
