// SPDX-License-Identifier: MIT
/* These events are in no registry, so that a session which does not name them never meets them. */
#include "user/library/runtimes/reported.h"

#include <sys/param.h>

#include "user/library/alloc/alloc.h"
#include "user/library/events/emit.h"
#include "user/library/events/registry.h"
#include "user/protocol/options/hooks.h"

static struct ringtrace_event events[RT_HOOKS];
static uint64_t asked[RINGTRACE_MAX_SESSIONS];

static void write_hook(enum rt_hook hook, const struct iovec *pieces, size_t count,
		       const void *caller)
{
	rt_emit_pieces(&events[hook], pieces, count, caller);
}

/* All sessions get the samples of the one that asks for most; the weights hold for each. */
static void ask(unsigned slot, uint64_t bytes)
{
	uint64_t least = 0;

	if (asked[slot] == bytes)
		return;
	asked[slot] = bytes;
	for (size_t i = 0; i < RINGTRACE_MAX_SESSIONS; i++)
		if (asked[i])
			least = MIN(least ?: asked[i], asked[i]);
	rt_atomic_store(&rt_alloc_pace.asked, least, RELAXED);
}

static void turn_on(enum rt_hook hook, unsigned slot)
{
	struct ringtrace_declaration declaration = rt_hook_declaration(RT_REPORTED, hook);

	rt_event_turn_on(&events[hook], slot, rt_events_publish(slot, &declaration),
			 rt_hook_has_stack(hook));
}

void rt_reported_open(unsigned slot, const char *providers)
{
	struct rt_hooks hooks = rt_hooks_wanted(providers, RT_REPORTED);

	rt_hook_write = write_hook;
	for (enum rt_hook hook = 0; hook < RT_HOOKS; hook++)
		if (hook < RT_THROW ? hooks.alloc_bytes : hooks.exceptions)
			turn_on(hook, slot);
	if (hooks.alloc_bytes) {
		rt_blocks_open(&rt_alloc_blocks);
		rt_emit_to(slot, &events[RT_BEGIN].schemas[slot], "", 0);
	}
	ask(slot, hooks.alloc_bytes);
}

void rt_reported_close(unsigned slot)
{
	ask(slot, 0);
	for (enum rt_hook hook = 0; hook < RT_HOOKS; hook++)
		rt_event_turn_off(&events[hook], slot);
}

void ringtrace_allocated(const void *block, size_t size, const char *type)
{
	if (RINGTRACE_ENABLED_(events[RT_ALLOC]) && !rt_countdown_passes(&rt_alloc_countdown, size))
		rt_alloc_sample(block, size, type, __builtin_return_address(0));
}

void ringtrace_freed(const void *block)
{
	if (rt_blocks_may_have(&rt_alloc_blocks, block))
		rt_alloc_freed(block);
}

void ringtrace_freed_range(const void *start, size_t size)
{
	const void *block;

	for (uint32_t at = 0; RINGTRACE_ENABLED_(events[RT_FREE]) &&
			      (block = rt_blocks_next(&rt_alloc_blocks, &at, start, size));)
		rt_alloc_freed(block);
}

static void report(enum rt_hook hook, const char *type, const char *message, const void *caller)
{
	struct iovec pieces[4];

	if (!RINGTRACE_ENABLED_(events[hook]))
		return;
	rt_hook_text(pieces, type);
	rt_hook_text(pieces + 2, message);
	write_hook(hook, pieces, 4, caller);
}

void ringtrace_thrown(const char *type, const char *message)
{
	report(RT_THROW, type, message, __builtin_return_address(0));
}

void ringtrace_rethrown(const char *type, const char *message)
{
	report(RT_RETHROW, type, message, __builtin_return_address(0));
}

void ringtrace_caught(const char *type, const char *message)
{
	report(RT_CATCH, type, message, __builtin_return_address(0));
}
