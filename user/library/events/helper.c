// SPDX-License-Identifier: MIT
#include "user/library/events/helper.h"

#include <sys/prctl.h>

#include "user/base/log.h"
#include "user/base/privileges.h"

#define MAX_HELPERS 4

#define for_each_helper(helper) \
	for (struct rt_helper **at_ = helpers, *helper; ((helper) = *at_); at_++)

struct rt_helper rt_supervisor;

/* Those that have ever run, then NULL. */
static struct rt_helper *helpers[MAX_HELPERS + 1];

void rt_events_changed(void)
{
	rt_bell_ring(&rt_events.changed);
	rt_bell_ring(&rt_supervisor.bell);
}

void rt_helper_join(struct rt_helper *helper)
{
	if (helper->joinable && !helper->running)
		pthread_join(helper->thread, NULL);
	helper->joinable = helper->running;
}

int rt_helper_start(struct rt_helper *helper, void *(*main)(void *))
{
	int err;

	rt_bell_ring(&helper->bell);
	if (helper->running)
		return 0;
	rt_helper_join(helper);
	err = -pthread_create(&helper->thread, NULL, main, helper);
	helper->running = helper->joinable = !err;
	return err;
}

static void *run(void *context)
{
	struct rt_helper *helper = context;

	prctl(PR_SET_NAME, helper->name);
	RT_GUARD(self, &rt_events);
	helper->work(&self);
	helper->running = false;
	rt_events_changed();
	return NULL;
}

void rt_helper_wake(struct rt_helper *helper)
{
	struct rt_helper **listed = helpers;
	int err = rt_helper_start(helper, run);

	while (*listed && *listed != helper)
		listed++;
	*listed = helper;
	if (err && !helper->failed)
		rt_log(RINGTRACE_ERROR,
		       "cannot start a thread for callbacks or counters: %s; raise the limit on threads",
		       rt_strerror(err));
	helper->failed = err;
}

bool rt_helper_pause(struct rt_helper *helper)
{
	helper->paused |= helper->running;
	rt_bell_ring(&helper->bell);
	rt_helper_join(helper);
	return !helper->running;
}

void rt_helpers_forked(void)
{
	rt_supervisor = (struct rt_helper){ 0 };
	for_each_helper(helper)
		*helper = (struct rt_helper){ .name = helper->name, .work = helper->work };
}

bool rt_helpers_pause(void)
{
	bool gone = true;
	RT_GUARD(caller, &rt_events);

	for_each_helper(helper)
		gone &= rt_helper_pause(helper);
	return gone;
}

void rt_helpers_resume(void)
{
	RT_GUARD(caller, &rt_events);

	for_each_helper(helper) {
		if (helper->paused)
			rt_helper_wake(helper);
		helper->paused = false;
	}
}

bool rt_helper_sleep(struct rt_helper *helper, struct rt_caller *self, uint64_t ns)
{
	if (helper->paused)
		return false;
	rt_privileges_suspend();
	rt_bell_arm(&helper->bell);
	rt_caller_sleep(self, &helper->bell, ns);
	rt_privileges_follow();
	return true;
}
