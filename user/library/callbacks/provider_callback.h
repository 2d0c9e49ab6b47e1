/* SPDX-License-Identifier: MIT */
/*
 * A provider that the program has created, as the receiver of calls. One thread at a time makes
 * them. Use all this under the events' lock.
 */
#pragma once

#include "user/library/callbacks/subscription.h"
#include "user/library/events/helper.h"

struct rt_callee {
	struct rt_callee *next;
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

extern struct rt_callee *rt_callees;
extern bool rt_callees_silenced; /* the last calls have been made */

/* An error is logged. */
int rt_callee_new(struct rt_callee **callee, const struct ringtrace_provider_options *options);
struct rt_callee *rt_callee_find(const struct ringtrace_provider_handle *handle);
/* Makes its closing calls and frees it. From its own callback, it only dooms it. */
void rt_callee_delete(struct rt_callee *callee, struct rt_caller *caller);

struct rt_tie *rt_callee_first_pending(const struct rt_callee *callee);
/* Makes an unclaimed one's pending calls, letting go of the lock for each. It may then be gone. */
void rt_callee_serve(struct rt_callee *callee, struct rt_caller *caller);
/* Whether this thread is inside its callback. */
bool rt_callee_runs_here(const struct rt_callee *callee);
void rt_callee_untie(struct rt_callee *callee, struct rt_tie *tie);

/* exit() may come from a handler that interrupted malloc(), so from then on nothing is freed. */
void rt_callees_keep(void);
/* In the child of a fork, which has none of the sessions. */
void rt_callees_forked(void);
