// SPDX-License-Identifier: MIT
#include "user/library/callbacks/provider_callback.h"

#include <errno.h>
#include <stdlib.h>

#include "user/base/log.h"
#include "user/base/sized.h"
#include "user/library/events/created.h"
#include "user/library/events/handles.h"
#include "user/library/events/registry.h"

struct rt_callee *rt_callees;
bool rt_callees_silenced;

static bool exiting;
static struct rt_tie *kept_ties; /* where leak checkers find them */
static struct rt_callee *kept_callees;

static int check(const struct ringtrace_provider_options *options)
{
	int err = rt_check_size(options, sizeof(*options), "ringtrace_provider_options");

	if (err)
		return err;
	if (!options->name || !*options->name)
		return rt_fail(-EINVAL, "a provider needs a name; set options.name");
	return 0;
}

int rt_callee_new(struct rt_callee **out, const struct ringtrace_provider_options *options)
{
	int err = check(options);
	struct rt_callee *callee = err ? NULL : malloc(sizeof(*callee));
	struct ringtrace_provider *lasting = callee ? rt_events_provider(options->name) : NULL;
	uintptr_t opened = lasting ? rt_handle_open(lasting, 0) : 0;

	if (!callee)
		return err ?: rt_fail(-ENOMEM, "cannot create a provider: out of memory");
	if (!opened) {
		free(callee);
		return rt_fail(-ENOSPC, "no room for the provider %.200s; use fewer names",
			       options->name);
	}
	*callee = (struct rt_callee){ .next = rt_callees,
				      .handle = opened,
				      .writer = opened,
				      .name = lasting->name,
				      .callback = options->callback,
				      .context = options->context };
	*out = rt_callees = callee;
	return 0;
}

void rt_callee_untie(struct rt_callee *callee, struct rt_tie *tie)
{
	struct rt_tie **link = &callee->ties;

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

static void destroy(struct rt_callee *callee)
{
	struct rt_callee **link = &rt_callees;

	while (*link != callee)
		link = &(*link)->next;
	*link = callee->next;
	rt_created_delete_all(callee->writer);
	rt_handle_close(callee->writer);
	while (callee->ties)
		rt_callee_untie(callee, callee->ties);
	if (exiting) {
		callee->next = kept_callees;
		kept_callees = callee;
	} else {
		free(callee);
	}
}

struct rt_tie *rt_callee_first_pending(const struct rt_callee *callee)
{
	for (struct rt_tie *tie = callee->ties; tie; tie = tie->next)
		if (tie->pending && !callee->doomed && !rt_callees_silenced)
			return tie;
	return NULL;
}

static void call(struct rt_callee *callee, bool last, struct rt_caller *caller)
{
	struct rt_tie *tie;

	callee->claimed = true;
	callee->caller = pthread_self();
	while ((tie = rt_callee_first_pending(callee))) {
		struct ringtrace_request request = rt_tie_take(tie);
		int saved_errno = caller->saved_errno;

		tie->calling = true;
		rt_events_leave(caller);
		callee->callback(callee->context, &request);
		errno = saved_errno;
		rt_events_enter(caller);
		tie->calling = false;
		if (request.command == RINGTRACE_COMMAND_DISABLE)
			rt_callee_untie(callee, tie);
	}
	callee->claimed = false;
	if (callee->doomed || last)
		destroy(callee);
	rt_events_changed();
}

void rt_callee_serve(struct rt_callee *callee, struct rt_caller *caller)
{
	call(callee, false, caller);
}

bool rt_callee_runs_here(const struct rt_callee *callee)
{
	return callee->claimed && pthread_equal(callee->caller, pthread_self());
}

struct rt_callee *rt_callee_find(const struct ringtrace_provider_handle *handle)
{
	for (struct rt_callee *callee = rt_callees; callee; callee = callee->next)
		if (handle && callee->handle == (uintptr_t)handle)
			return callee;
	return NULL;
}

static bool is_unclaimed(uintptr_t callee)
{
	return !((struct rt_callee *)callee)->claimed || rt_callees_silenced;
}

void rt_callee_delete(struct rt_callee *callee, struct rt_caller *caller)
{
	callee->handle = 0;
	callee->doomed = rt_callee_runs_here(callee);
	if (callee->doomed)
		return;
	rt_events_wait(caller, is_unclaimed, (uintptr_t)callee, RT_FOR_EVER);
	if (callee->claimed)
		return;
	for (struct rt_tie *tie = callee->ties; tie; tie = tie->next)
		rt_tie_close(tie);
	call(callee, true, caller);
}

void rt_callees_keep(void)
{
	exiting = true;
}

void rt_callees_forked(void)
{
	for (struct rt_callee *callee = rt_callees; callee; callee = callee->next) {
		callee->claimed = rt_callee_runs_here(callee);
		/* A callback that forked returns to its own tie. */
		for (struct rt_tie *next, *tie = callee->ties; tie; tie = next) {
			next = tie->next;
			tie->slot = RT_NO_SLOT;
			tie->pending = 0;
			if (!callee->claimed || !tie->calling)
				rt_callee_untie(callee, tie);
		}
	}
}
