// SPDX-License-Identifier: MIT
#include "user/events/callbacks.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "ring/clock.h"
#include "user/events/created.h"
#include "user/events/handles.h"
#include "user/events/helper.h"
#include "user/events/registry.h"
#include "user/events/ties.h"
#include "user/session/log.h"

#define PATIENCE RING_SECOND

struct provider {
	struct provider *next;
	uintptr_t handle; /* 0 once it is being deleted */
	uintptr_t writer; /* the same, but its events last through the closing calls */
	ringtrace_request_fn *callback;
	void *context;
	struct rt_tie *ties;
	bool claimed; /* by @caller, who alone calls it */
	bool doomed;  /* deleted by its own callback, so @caller frees it */
	pthread_t caller;
	const char *name;
};

static struct session {
	const char *providers; /* NULL unless it is open */
	uint64_t id;
	uint64_t deadline; /* for its closing calls; 0 before them */
} sessions[RINGTRACE_MAX_SESSIONS];

static struct provider *providers;
static pid_t owner;
/* exit() may come from a handler that interrupted malloc(), so from then on nothing is freed. */
static bool exiting;
static struct rt_tie *kept_ties; /* where leak checkers find them */
static struct provider *kept_providers;
static bool silenced; /* the last calls have been made */

static struct rt_helper helper;
static __thread bool not_here __attribute__((tls_model("initial-exec")));

static void untie(struct provider *provider, struct rt_tie *tie)
{
	struct rt_tie **link = &provider->ties;

	while (*link != tie)
		link = &(*link)->next;
	*link = tie->next;
	if (exiting) {
		tie->next = kept_ties;
		kept_ties = tie;
	} else {
		rt_tie_free(tie);
	}
}

static void destroy(struct provider *provider)
{
	struct provider **link = &providers;

	while (*link != provider)
		link = &(*link)->next;
	*link = provider->next;
	rt_created_delete_all(provider->writer);
	rt_handle_close(provider->writer);
	while (provider->ties)
		untie(provider, provider->ties);
	if (exiting) {
		provider->next = kept_providers;
		kept_providers = provider;
	} else {
		free(provider);
	}
}

static struct rt_tie *first_pending(const struct provider *provider)
{
	for (struct rt_tie *tie = provider->ties; tie; tie = tie->next)
		if (tie->pending && !provider->doomed && !silenced)
			return tie;
	return NULL;
}

/* Makes an unclaimed provider's pending calls, letting go of the lock for each. */
static void serve(struct provider *provider, bool last, struct rt_events_caller *caller)
{
	struct rt_tie *tie;

	provider->claimed = true;
	provider->caller = pthread_self();
	while ((tie = first_pending(provider))) {
		struct ringtrace_request request = rt_tie_take(tie);

		tie->calling = true;
		rt_events_leave(caller);
		provider->callback(provider->context, &request);
		rt_events_enter(caller);
		tie->calling = false;
		if (request.command == RINGTRACE_COMMAND_DISABLE)
			untie(provider, tie);
	}
	provider->claimed = false;
	if (provider->doomed || last)
		destroy(provider);
	ring_bell_ring(&helper.bell);
	rt_events_changed();
}

static bool is_needed(void)
{
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (provider->ties)
			return true;
	return false;
}

static struct provider *first_waiting(void)
{
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (!provider->claimed && provider->handle && first_pending(provider))
			return provider;
	return NULL;
}

static void *deliver(void *unused)
{
	struct rt_events_caller self;

	prctl(PR_SET_NAME, "ringtrace-call");
	rt_events_enter(&self);
	while (is_needed()) {
		struct provider *provider = first_waiting();

		if (provider)
			serve(provider, false, &self);
		else
			rt_helper_sleep(&helper, &self, RT_NEVER);
	}
	rt_helper_end(&helper, &self);
	return unused;
}

static void wake(void)
{
	if (!is_needed() || helper.running)
		ring_bell_ring(&helper.bell);
	else if (not_here)
		rt_events_changed();
	else if (!silenced)
		rt_helper_wake(&helper, deliver);
}

static void tie_up(struct provider *provider, unsigned slot, bool known)
{
	struct rt_tie **link = &provider->ties;

	while (*link)
		link = &(*link)->next;
	*link = rt_tie_new(provider->name, sessions[slot].providers, slot, sessions[slot].id);
	if (*link && !known) {
		rt_tie_ask(*link, RINGTRACE_COMMAND_ENABLE);
		rt_tie_ask(*link, RINGTRACE_COMMAND_CAPTURE_STATE);
	}
	if (*link && sessions[slot].deadline)
		rt_tie_close(*link);
}

void rt_callbacks_open(unsigned slot, const char *list, uint64_t session)
{
	bool known;

	rt_events_lock();
	known = sessions[slot].id == session;
	sessions[slot] = (struct session){ list ?: "", session, 0 };
	owner = getpid();
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (provider->handle && provider->callback)
			tie_up(provider, slot, known);
	wake();
	rt_events_unlock();
}

/* Of one slot, or of all for RT_NO_SLOT. */
static bool all_heard(uintptr_t slot)
{
	for (struct provider *provider = providers; provider; provider = provider->next)
		for (struct rt_tie *tie = provider->ties; tie; tie = tie->next)
			if ((tie->pending || tie->calling) && tie->slot != RT_NO_SLOT &&
			    (slot == RT_NO_SLOT || slot == tie->slot))
				return silenced;
	return true;
}

static void begin_closing(unsigned slot)
{
	if (sessions[slot].deadline)
		return;
	sessions[slot].deadline = ring_now() + PATIENCE;
	for (struct provider *provider = providers; provider; provider = provider->next)
		for (struct rt_tie *tie = provider->ties; tie; tie = tie->next)
			if (tie->slot == slot)
				rt_tie_close(tie);
	ring_bell_ring(&helper.bell);
}

static void abandon(struct provider *provider, unsigned slot)
{
	for (struct rt_tie *tie = provider->ties; tie; tie = tie->next) {
		if (tie->slot != slot)
			continue;
		if (!silenced)
			rt_log(RINGTRACE_WARNING,
			       "a session ended without the state of %.200s; callbacks must return within a second",
			       provider->name);
		if (!rt_tie_abandon(tie))
			untie(provider, tie);
		return;
	}
}

bool rt_callbacks_close(unsigned slot)
{
	bool done;

	rt_events_lock();
	begin_closing(slot);
	done = all_heard(slot) || ring_now() >= sessions[slot].deadline;
	if (done) {
		sessions[slot].providers = NULL;
		for (struct provider *provider = providers; provider; provider = provider->next)
			abandon(provider, slot);
		ring_bell_ring(&helper.bell);
	}
	rt_events_unlock();
	return done;
}

int rt_callbacks_capture(const char *name)
{
	struct rt_word pattern = rt_word(*name ? name : "*");
	struct rt_events_caller caller;
	int count = 0;

	rt_events_enter(&caller);
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (rt_word_matches(pattern, provider->name))
			for (struct rt_tie *tie = provider->ties; tie; tie = tie->next)
				count += rt_tie_ask(tie, RINGTRACE_COMMAND_CAPTURE_STATE);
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
	struct rt_events_caller caller;

	rt_events_enter(&caller);
	if (!helper.running)
		wake();
	rt_events_leave(&caller);
}

static bool calls_it(const struct provider *provider)
{
	return provider->claimed && pthread_equal(provider->caller, pthread_self());
}

void rt_callbacks_forked(void)
{
	helper = (struct rt_helper){ 0 };
	owner = getpid();
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		sessions[slot].providers = NULL;
	for (struct provider *provider = providers; provider; provider = provider->next) {
		provider->claimed = calls_it(provider);
		/* A callback that forked returns to its own tie. */
		for (struct rt_tie *next, *tie = provider->ties; tie; tie = next) {
			next = tie->next;
			tie->slot = RT_NO_SLOT;
			tie->pending = 0;
			if (!provider->claimed || !tie->calling)
				untie(provider, tie);
		}
	}
}

/* A callback does not wait for itself, nor a child of a raw clone for its parent's thread. */
static bool wait_for_all(struct rt_events_caller *caller)
{
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (calls_it(provider))
			return true;
	return owner != getpid() || rt_events_wait(caller, all_heard, RT_NO_SLOT, PATIENCE);
}

bool rt_callbacks_wait(void)
{
	struct rt_events_caller caller;
	bool heard;

	rt_events_enter(&caller);
	heard = wait_for_all(&caller);
	rt_events_leave(&caller);
	return heard;
}

void rt_callbacks_exit(void)
{
	struct rt_events_caller caller;

	rt_events_enter(&caller);
	exiting = true;
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		begin_closing(slot);
	wait_for_all(&caller);
	silenced = true;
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
	struct rt_events_caller caller;

	rt_events_enter(&caller);
	rt_events_wait(&caller, gone_or_needed, 0, PATIENCE);
	rt_helper_join(&helper);
	rt_events_leave(&caller);
}

static int check(const struct ringtrace_provider_options *options)
{
	if (!options || options->size < sizeof(*options))
		return rt_fail(-EINVAL, "set a provider's options.size to the size of the struct");
	for (size_t i = sizeof(*options); i < options->size; i++)
		if (((const char *)options)[i])
			return rt_fail(-E2BIG, "a provider's options need a newer libringtrace");
	if (!options->name || !*options->name)
		return rt_fail(-EINVAL, "a provider needs a name; set options.name");
	return 0;
}

static int create(const struct ringtrace_provider_options *options,
		  struct ringtrace_provider_handle **handle, struct rt_events_caller *caller)
{
	struct provider *provider = malloc(sizeof(*provider));
	struct ringtrace_provider *lasting = provider ? rt_events_provider(options->name) : NULL;
	uintptr_t opened = lasting ? rt_handle_open(lasting, 0) : 0;

	if (!provider)
		return rt_fail(-ENOMEM, "cannot create a provider: out of memory");
	if (!opened) {
		free(provider);
		return rt_fail(-ENOSPC, "no room for the provider %.200s; use fewer names",
			       options->name);
	}
	*provider = (struct provider){ .next = providers,
				       .handle = opened,
				       .writer = opened,
				       .name = lasting->name,
				       .callback = options->callback,
				       .context = options->context };
	providers = provider;
	if (handle)
		*handle = (struct ringtrace_provider_handle *)provider->handle;
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (sessions[slot].providers && provider->callback)
			tie_up(provider, slot, false);
	/* Here, as our caller may hold the dynamic linker's lock, which the callback may need. */
	serve(provider, false, caller);
	wake();
	return 0;
}

int ringtrace_provider_create(const struct ringtrace_provider_options *options,
			      struct ringtrace_provider_handle **handle)
{
	struct rt_events_caller caller;
	int saved_errno = errno, err;

	if (handle)
		*handle = NULL;
	rt_events_enter(&caller);
	err = check(options) ?: create(options, handle, &caller);
	rt_events_leave(&caller);
	errno = saved_errno;
	return err;
}

static struct provider *find(const struct ringtrace_provider_handle *handle)
{
	for (struct provider *provider = providers; provider; provider = provider->next)
		if (handle && provider->handle == (uintptr_t)handle)
			return provider;
	return NULL;
}

static bool is_unclaimed(uintptr_t provider)
{
	return !((struct provider *)provider)->claimed || silenced;
}

static void withdraw(struct provider *provider, struct rt_events_caller *caller)
{
	provider->handle = 0;
	provider->doomed = calls_it(provider);
	if (provider->doomed)
		return;
	rt_events_wait(caller, is_unclaimed, (uintptr_t)provider, RT_NEVER);
	if (provider->claimed)
		return;
	for (struct rt_tie *tie = provider->ties; tie; tie = tie->next)
		rt_tie_close(tie);
	serve(provider, true, caller);
}

int ringtrace_provider_delete(struct ringtrace_provider_handle *handle)
{
	struct rt_events_caller caller;
	struct provider *provider;
	int saved_errno = errno;

	rt_events_enter(&caller);
	provider = find(handle);
	if (provider)
		withdraw(provider, &caller);
	rt_events_leave(&caller);
	errno = saved_errno;
	return provider ? 0 : -ESRCH;
}

void ringtrace_provider_at_exit_(struct ringtrace_provider_handle *handle)
{
	struct rt_events_caller caller;
	bool exists;

	rt_events_enter(&caller);
	exists = find(handle);
	rt_events_leave(&caller);
	if (exists)
		rt_callbacks_exit();
}

int ringtrace_capture_state(const char *name)
{
	int saved_errno = errno;
	bool heard = !rt_callbacks_capture(name ?: "") || rt_callbacks_wait();

	errno = saved_errno;
	return heard ? 0 : -ETIMEDOUT;
}
