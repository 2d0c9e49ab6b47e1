// SPDX-License-Identifier: MIT
/* The thread's activity, as a bare id. */
#include "user/library/events/thread.h"

/* By halves, as the caller has often just stored it so, and a wider load would wait for that. */
static rt_id id_of(const struct ringtrace_activity *activity)
{
	const volatile rt_half *halves = (void *)activity;

	return activity ? (rt_id){ halves[0], halves[1] } : (rt_id){ 0 };
}

void ringtrace_activity_create(struct ringtrace_activity *activity)
{
	if (!rt_self.random)
		rt_thread_seed();
	if (activity)
		RT_ID(*activity) = rt_thread_random();
}

void ringtrace_activity_get(struct ringtrace_activity *activity)
{
	if (activity)
		*activity = rt_self.context.activity;
}

void ringtrace_activity_set(const struct ringtrace_activity *activity)
{
	rt_thread_id();
	RT_ID(rt_self.context.activity) = id_of(activity);
}

void ringtrace_activity_swap(struct ringtrace_activity *activity)
{
	struct ringtrace_activity before = rt_self.context.activity;

	ringtrace_activity_set(activity);
	if (activity)
		*activity = before;
}

void ringtrace_activity_relate(const struct ringtrace_activity *related)
{
	rt_self.related = id_of(related);
}

struct ringtrace_activity ringtrace_exchange_related_(const struct ringtrace_activity *related)
{
	struct ringtrace_activity before;

	RT_ID(before) = rt_self.related;
	rt_self.related = id_of(related);
	return before;
}
