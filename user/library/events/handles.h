/* SPDX-License-Identifier: MIT */
/*
 * The handles of providers and events. None is given out twice, and what one stands for is never
 * freed, so a thread may look one up while another closes it. The rest needs the events' lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

#include "user/base/atomic.h"

#define RT_MAX_HANDLES (1 << 16)
#define RT_HANDLE_CHUNK 256

/* A handle is a serial number times RT_MAX_HANDLES, plus its entry's index. */
struct rt_handle {
	uintptr_t handle; /* 0 while it is free */
	uintptr_t owner;
	void *object;
	LIST_ENTRY(rt_handle) link; /* among its owner's @events */
	LIST_HEAD(, rt_handle) events;
	struct rt_provider_callback *callback; /* a provider's */
};

extern struct rt_handle *rt_handle_chunks[] __attribute__((visibility("hidden")));

/* An event's @owner is its provider's handle, and a provider's is 0. Returns 0 without room. */
uintptr_t rt_handle_open(void *object, uintptr_t owner);
void rt_handle_close(uintptr_t handle);

static inline struct rt_handle *rt_handle_entry(uintptr_t handle)
{
	size_t index = handle % RT_MAX_HANDLES;
	struct rt_handle *chunk =
		rt_atomic_load(&rt_handle_chunks[index / RT_HANDLE_CHUNK], ACQUIRE);

	return chunk ? &chunk[index % RT_HANDLE_CHUNK] : NULL;
}

static inline void *rt_handle_look_up(uintptr_t handle, bool owned)
{
	struct rt_handle *entry = handle ? rt_handle_entry(handle) : NULL;
	void *object;

	if (!entry || rt_atomic_load(&entry->handle, ACQUIRE) != handle ||
	    !!rt_atomic_load(&entry->owner, ACQUIRE) != owned)
		return NULL;
	object = rt_atomic_load(&entry->object, ACQUIRE);
	return rt_atomic_load(&entry->handle, RELAXED) == handle ? object : NULL;
}

/* NULL unless @handle is open, and of that kind. */
#define rt_handle_provider(handle) rt_handle_look_up((uintptr_t)(handle), false)
#define rt_handle_event(handle) rt_handle_look_up((uintptr_t)(handle), true)
