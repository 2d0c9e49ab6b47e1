// SPDX-License-Identifier: MIT
#include "user/library/callbacks/callbacks.h"

#include <errno.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/base/log.h"
#include "user/library/callbacks/provider_callback.h"
#include "user/library/events/registry.h"

#define TIMEOUT RT_SECOND

static struct session {
	const char *providers; /* NULL unless it is open */
	uint64_t id;
	uint64_t deadline; /* for its closing calls; 0 before them */
} sessions[RINGTRACE_MAX_SESSIONS];

static pid_t owner;
static struct rt_helper helper;
static __thread bool not_here __attribute__((tls_model("initial-exec")));

static bool is_needed(void)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (receiver->subscriptions)
			return true;
	return false;
}

static struct rt_provider_callback *first_waiting(void)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (!receiver->claimed && receiver->handle &&
		    rt_provider_callback_first_pending(receiver))
			return receiver;
	return NULL;
}

static void *deliver(void *unused)
{
	struct rt_caller self;

	prctl(PR_SET_NAME, "ringtrace-call");
	rt_events_enter(&self);
	while (is_needed()) {
		struct rt_provider_callback *receiver = first_waiting();

		if (receiver)
			rt_provider_callback_serve(receiver, &self);
		else if (!rt_helper_sleep(&helper, &self, RT_FOR_EVER))
			break;
	}
	rt_helper_end(&helper, &self);
	return unused;
}

static void wake(void)
{
	if (!is_needed() || helper.running)
		rt_bell_ring(&helper.bell);
	else if (not_here)
		rt_events_changed();
	else if (!rt_provider_callbacks_silenced)
		rt_helper_wake(&helper, deliver);
}

static void subscribe(struct rt_provider_callback *receiver, unsigned slot, bool known)
{
	struct rt_subscription **link = &receiver->subscriptions;

	while (*link)
		link = &(*link)->next;
	*link = rt_subscription_new(receiver->name, sessions[slot].providers, slot,
				    sessions[slot].id);
	if (*link && !known) {
		rt_subscription_ask(*link, RINGTRACE_COMMAND_ENABLE);
		rt_subscription_ask(*link, RINGTRACE_COMMAND_CAPTURE_STATE);
	}
	if (*link && sessions[slot].deadline)
		rt_subscription_close(*link);
}

void rt_callbacks_open(unsigned slot, const char *list, uint64_t session)
{
	bool known;

	rt_events_lock();
	known = sessions[slot].id == session;
	sessions[slot] = (struct session){ list ?: "", session, 0 };
	owner = getpid();
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (receiver->handle && receiver->callback)
			subscribe(receiver, slot, known);
	wake();
	rt_events_unlock();
}

/* Of one slot, or of all for RT_NO_SLOT. */
static bool all_heard(uintptr_t slot)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		for (struct rt_subscription *subscription = receiver->subscriptions; subscription;
		     subscription = subscription->next)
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
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		for (struct rt_subscription *subscription = receiver->subscriptions; subscription;
		     subscription = subscription->next)
			if (subscription->slot == slot)
				rt_subscription_close(subscription);
	rt_bell_ring(&helper.bell);
}

static void abandon(struct rt_provider_callback *receiver, unsigned slot)
{
	for (struct rt_subscription *subscription = receiver->subscriptions; subscription;
	     subscription = subscription->next) {
		if (subscription->slot != slot)
			continue;
		if (!rt_provider_callbacks_silenced)
			rt_log(RINGTRACE_WARNING,
			       "a session ended without the state of %.200s; callbacks must return within a second",
			       receiver->name);
		if (!rt_subscription_abandon(subscription))
			rt_provider_callback_unsubscribe(receiver, subscription);
		return;
	}
}

bool rt_callbacks_close(unsigned slot)
{
	bool done;

	rt_events_lock();
	begin_closing(slot);
	done = all_heard(slot) || rt_now() >= sessions[slot].deadline;
	if (done) {
		sessions[slot].providers = NULL;
		for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
		     receiver = receiver->next)
			abandon(receiver, slot);
		rt_bell_ring(&helper.bell);
	}
	rt_events_unlock();
	return done;
}

int rt_callbacks_capture(const char *name)
{
	struct rt_strview pattern = rt_strview(*name ? name : "*");
	struct rt_caller caller;
	int count = 0;

	rt_events_enter(&caller);
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (rt_strview_matches(pattern, receiver->name))
			for (struct rt_subscription *subscription = receiver->subscriptions;
			     subscription; subscription = subscription->next)
				count += rt_subscription_ask(subscription,
							     RINGTRACE_COMMAND_CAPTURE_STATE);
	wake();
	rt_events_leave(&caller);
	return count;
}

void rt_callbacks_not_here(void)
{
	not_here = true;
}

void rt_callbacks_run(void)
{
	struct rt_caller caller;

	rt_events_enter(&caller);
	if (!helper.running)
		wake();
	rt_events_leave(&caller);
}

void rt_callbacks_forked(void)
{
	helper = (struct rt_helper){ 0 };
	owner = getpid();
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		sessions[slot].providers = NULL;
	rt_provider_callbacks_forked();
}

/* A callback does not wait for itself, nor a child of a raw clone for its parent's thread. */
static bool wait_for_all(struct rt_caller *caller)
{
	for (struct rt_provider_callback *receiver = rt_provider_callbacks; receiver;
	     receiver = receiver->next)
		if (rt_provider_callback_runs_here(receiver))
			return true;
	return owner != getpid() || rt_events_wait(caller, all_heard, RT_NO_SLOT, TIMEOUT);
}

bool rt_callbacks_wait(void)
{
	struct rt_caller caller;
	bool heard;

	rt_events_enter(&caller);
	heard = wait_for_all(&caller);
	rt_events_leave(&caller);
	return heard;
}

void rt_callbacks_exit(void)
{
	struct rt_caller caller;

	rt_events_enter(&caller);
	rt_provider_callbacks_keep();
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		begin_closing(slot);
	wait_for_all(&caller);
	rt_provider_callbacks_silenced = true;
	rt_events_changed();
	rt_events_leave(&caller);
}

static bool gone_or_needed(uintptr_t unused)
{
	(void)unused;
	return !helper.running || is_needed();
}

void rt_callbacks_join(void)
{
	struct rt_caller caller;

	rt_events_enter(&caller);
	rt_events_wait(&caller, gone_or_needed, 0, TIMEOUT);
	rt_helper_join(&helper);
	rt_events_leave(&caller);
}

static void join_sessions(struct rt_provider_callback *receiver, struct rt_caller *caller)
{
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (sessions[slot].providers && receiver->callback)
			subscribe(receiver, slot, false);
	/* Here, as our caller may hold the dynamic linker's lock, which the callback may need. */
	rt_provider_callback_serve(receiver, caller);
	wake();
}

int ringtrace_provider_create(const struct ringtrace_provider_options *options,
			      struct ringtrace_provider_handle **handle)
{
	struct rt_caller caller;
	struct rt_provider_callback *receiver;
	int err;

	rt_events_watch_forks();
	rt_events_enter(&caller);
	err = rt_provider_callback_new(&receiver, options);
	if (handle)
		*handle = err ? NULL : (struct ringtrace_provider_handle *)receiver->handle;
	if (!err)
		join_sessions(receiver, &caller);
	rt_events_leave(&caller);
	return err;
}

int ringtrace_provider_delete(struct ringtrace_provider_handle *handle)
{
	struct rt_caller caller;
	struct rt_provider_callback *receiver;

	rt_events_enter(&caller);
	receiver = rt_provider_callback_find(handle);
	if (receiver)
		rt_provider_callback_delete(receiver, &caller);
	rt_bell_ring(&helper.bell);
	rt_events_leave(&caller);
	return receiver ? 0 : -ESRCH;
}

void ringtrace_provider_at_exit_(struct ringtrace_provider_handle *handle)
{
	struct rt_caller caller;
	bool exists;

	rt_events_enter(&caller);
	exists = rt_provider_callback_find(handle);
	rt_events_leave(&caller);
	if (exists)
		rt_callbacks_exit();
}

int ringtrace_capture_state(const char *name)
{
	return !rt_callbacks_capture(name ?: "") || rt_callbacks_wait() ? 0 : -ETIMEDOUT;
}
