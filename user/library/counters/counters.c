// SPDX-License-Identifier: MIT
#include "user/library/counters/counters.h"

#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/library/counters/counter.h"
#include "user/library/events/emit.h"
#include "user/library/events/helper.h"
#include "user/protocol/options/providers.h"

#define TIMEOUT RT_SECOND

static struct session {
	const char *providers; /* NULL unless it wants reports */
	uint64_t start;
	uint64_t deadline; /* for its last report; 0 before it is asked for */
} sessions[RINGTRACE_MAX_SESSIONS];

static void count(struct rt_caller *self);
static struct rt_helper helper = { .name = "ringtrace-count", .work = count };

/* Counted from the session's start, so that its counters keep step and none drifts. */
static uint64_t next_due(unsigned slot, uint32_t interval_ms, uint64_t now)
{
	uint64_t interval = interval_ms * RT_MS;

	return now + interval - (now - sessions[slot].start) % interval;
}

static void watch(struct rt_counter *counter, unsigned slot)
{
	struct rt_watch *watch = &counter->watches[slot];

	watch->interval_ms = rt_providers_interval_ms(sessions[slot].providers, counter->provider);
	if (!watch->interval_ms)
		return;
	watch->time = rt_now();
	watch->total = rt_counter_total(counter);
	watch->due = next_due(slot, watch->interval_ms, watch->time);
	rt_atomic_store(&watch->schema, rt_counter_publish(counter, slot), RELEASE);
}

void rt_counter_offer(struct rt_counter *counter)
{
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (sessions[slot].providers)
			watch(counter, slot);
	rt_bell_ring(&helper.bell);
}

static void forget(unsigned slot)
{
	sessions[slot] = (struct session){ 0 };
	for (struct rt_counter *counter = rt_counters; counter; counter = counter->next)
		rt_atomic_store(&counter->watches[slot].schema, 0, RELAXED);
}

static double take_value(const struct rt_counter *counter, struct rt_watch *watch, uint64_t elapsed)
{
	uint64_t increase;

	if (counter->kind == RINGTRACE_KIND_GAUGE)
		return rt_counter_gauge(counter);
	increase = rt_counter_total(counter) - watch->total;
	watch->total += increase;
	if (counter->kind == RT_KIND_SHARE)
		return MIN(100.0 * (double)increase / (double)elapsed / rt_counter_cpus(), 100);
	return (double)(int64_t)increase;
}

/* Lets go of the lock to write, since a session may wait for room. */
static void report(struct rt_counter *counter, unsigned slot, struct rt_caller *self)
{
	struct rt_watch *watch = &counter->watches[slot];
	uint64_t now = rt_now(), elapsed = MAX(now - watch->time, 1);
	bool loaded = counter->declarations || counter->unloaded >= watch->time;
	double value = take_value(counter, watch, elapsed);
	uint8_t payload[RT_COUNTER_PAYLOAD];
	size_t size;

	watch->time = now;
	watch->due = next_due(slot, watch->interval_ms, now);
	if (!loaded || isnan(value))
		return;
	size = rt_counter_pack(payload, counter, value, elapsed, watch->interval_ms);
	rt_caller_leave(self);
	rt_emit_to(slot, &watch->schema, payload, size);
	rt_caller_return(self);
}

static void report_due(unsigned slot, struct rt_caller *self)
{
	uint64_t now = rt_now(), deadline = sessions[slot].deadline;

	for (struct rt_counter *counter = rt_counters; counter; counter = counter->next)
		if (counter->watches[slot].schema &&
		    (deadline || counter->watches[slot].due <= now))
			report(counter, slot, self);
	if (deadline && deadline == sessions[slot].deadline) {
		forget(slot);
		rt_events_changed();
	}
}

static bool all_closed(void)
{
	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		if (sessions[slot].providers)
			return false;
	return true;
}

static uint64_t time_to_sleep(void)
{
	uint64_t now = rt_now(), due = RT_FOR_EVER;

	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++) {
		if (sessions[slot].deadline)
			return 0;
		for (struct rt_counter *counter = rt_counters; counter; counter = counter->next)
			if (counter->watches[slot].schema)
				due = MIN(due, counter->watches[slot].due);
	}
	return due > now ? due - now : 0;
}

static void count(struct rt_caller *self)
{
	/* Reading /proc then takes no descriptor from the program. */
	close_range(0, ~0u, CLOSE_RANGE_UNSHARE);
	while (!all_closed() && rt_helper_sleep(&helper, self, time_to_sleep())) {
		for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
			if (sessions[slot].providers)
				report_due(slot, self);
	}
}

void rt_counters_open(unsigned slot, const char *providers)
{
	if (!rt_providers_interval_ms(providers, NULL))
		return;
	sessions[slot] = (struct session){ providers, rt_now(), 0 };
	for (struct rt_counter *counter = rt_counters; counter; counter = counter->next)
		watch(counter, slot);
	rt_helper_wake(&helper);
}

static void begin_closing(unsigned slot)
{
	if (!sessions[slot].providers || sessions[slot].deadline)
		return;
	sessions[slot].deadline = rt_now() + TIMEOUT;
	rt_bell_ring(&helper.bell);
}

bool rt_counters_close(unsigned slot)
{
	begin_closing(slot);
	if (sessions[slot].providers && (!helper.running || rt_now() >= sessions[slot].deadline))
		forget(slot);
	/* Were it the last thread to end, exit() would run without the program's descriptors. */
	rt_helper_join(&helper);
	return !sessions[slot].providers;
}

void rt_counters_exit(void)
{
	RT_GUARD(caller, &rt_events);

	for (unsigned slot = 0; slot < RINGTRACE_MAX_SESSIONS; slot++)
		begin_closing(slot);
	rt_wait_until(&caller, all_closed(), TIMEOUT);
}
