// SPDX-License-Identifier: MIT
#include "user/library/events/helper.h"

#include "ring/clock.h"
#include "user/base/log.h"
#include "user/base/privileges.h"

#define MAX_HELPERS 4

#define for_each_helper(helper) \
	for (struct rt_helper **at_ = helpers, *helper; ((helper) = *at_); at_++)

static uint32_t changes, *other_bell;
/* Those that have ever run, then NULL. */
static struct rt_helper *helpers[MAX_HELPERS + 1];

static void sleep_on(uint32_t *bell, struct rt_caller *caller, uint64_t ns)
{
	rt_bell_arm(bell);
	rt_events_leave(caller);
	rt_bell_sleep(bell, ns);
	rt_events_enter(caller);
}

bool rt_events_wait(struct rt_caller *caller, bool (*done)(uintptr_t), uintptr_t argument,
		    uint64_t ns)
{
	uint64_t deadline = rt_now() + ns;

	while (!done(argument)) {
		if (rt_now() > deadline)
			return false;
		/* In slices, as another waiter can arm the bell again before we have slept. */
		sleep_on(&changes, caller, 5 * RT_MS);
	}
	return true;
}

void rt_events_changed(void)
{
	uint32_t *other = rt_atomic_load(&other_bell, RELAXED);

	rt_bell_ring(&changes);
	if (other)
		rt_bell_ring(other);
}

void rt_events_tell(uint32_t *bell)
{
	rt_atomic_store(&other_bell, bell, RELAXED);
}

void rt_helper_join(struct rt_helper *helper)
{
	if (helper->joinable && !helper->running)
		pthread_join(helper->thread, NULL);
	helper->joinable = helper->running;
}

void rt_helper_wake(struct rt_helper *helper, void *(*main)(void *))
{
	struct rt_helper **listed = helpers;
	int err;

	rt_bell_ring(&helper->bell);
	if (helper->running)
		return;
	while (*listed && *listed != helper)
		listed++;
	*listed = helper;
	helper->main = main;
	rt_helper_join(helper);
	err = -pthread_create(&helper->thread, NULL, main, NULL);
	helper->running = helper->joinable = !err;
	if (err && !helper->failed)
		rt_log(RINGTRACE_ERROR,
		       "cannot start a thread for callbacks or counters: %s; raise the limit on threads",
		       rt_strerror(err));
	helper->failed = err;
}

bool rt_helpers_pause(void)
{
	bool gone = true;

	rt_events_lock();
	for_each_helper(helper) {
		helper->paused |= helper->running;
		rt_bell_ring(&helper->bell);
		rt_helper_join(helper);
		gone &= !helper->running;
	}
	rt_events_unlock();
	return gone;
}

void rt_helpers_resume(void)
{
	rt_events_lock();
	for_each_helper(helper) {
		if (helper->paused)
			rt_helper_wake(helper, helper->main);
		helper->paused = false;
	}
	rt_events_unlock();
}

bool rt_helper_sleep(struct rt_helper *helper, struct rt_caller *self, uint64_t ns)
{
	if (helper->paused)
		return false;
	rt_privileges_suspend();
	sleep_on(&helper->bell, self, ns);
	rt_privileges_follow();
	return true;
}

void rt_helper_end(struct rt_helper *helper, struct rt_caller *self)
{
	helper->running = false;
	rt_events_changed();
	rt_events_leave(self);
}
