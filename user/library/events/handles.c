// SPDX-License-Identifier: MIT
#include "user/library/events/handles.h"

#include <stdlib.h>

#include "ring/layout.h"

#define CHUNK 256

/* A handle is a serial number times RT_MAX_HANDLES, plus its entry's index. */
struct entry {
	uintptr_t handle; /* 0 while it is free */
	uintptr_t owner;
	void *object;
};

static struct entry *chunks[RT_MAX_HANDLES / CHUNK];
static uintptr_t serial;
static size_t lowest_free;

static struct entry *entry_of(uintptr_t handle)
{
	struct entry *chunk = rt_atomic_load(&chunks[handle % RT_MAX_HANDLES / CHUNK], ACQUIRE);

	return chunk ? &chunk[handle % CHUNK] : NULL;
}

static struct entry *find_free(void)
{
	for (; lowest_free < RT_MAX_HANDLES; lowest_free++) {
		struct entry **chunk = &chunks[lowest_free / CHUNK], *entry;

		if (!*chunk)
			rt_atomic_store(chunk, calloc(CHUNK, sizeof(**chunk)), RELEASE);
		entry = entry_of(lowest_free);
		if (!entry || !entry->handle)
			return entry;
	}
	return NULL;
}

uintptr_t rt_handle_open(void *object, uintptr_t owner)
{
	struct entry *entry = find_free();

	if (!entry)
		return 0;
	/* Whoever sees either of these also sees, in look_up(), that the last handle is gone. */
	rt_atomic_store(&entry->owner, owner, RELEASE);
	rt_atomic_store(&entry->object, object, RELEASE);
	rt_atomic_store(&entry->handle, ++serial * RT_MAX_HANDLES + lowest_free, RELEASE);
	return entry->handle;
}

void rt_handle_close(uintptr_t handle)
{
	rt_atomic_store(&entry_of(handle)->handle, 0, RELAXED);
	if (handle % RT_MAX_HANDLES < lowest_free)
		lowest_free = handle % RT_MAX_HANDLES;
}

static void *look_up(uintptr_t handle, bool owned)
{
	struct entry *entry = handle ? entry_of(handle) : NULL;
	void *object;

	if (!entry || rt_atomic_load(&entry->handle, ACQUIRE) != handle ||
	    !!rt_atomic_load(&entry->owner, ACQUIRE) != owned)
		return NULL;
	object = rt_atomic_load(&entry->object, ACQUIRE);
	return rt_atomic_load(&entry->handle, RELAXED) == handle ? object : NULL;
}

void *rt_handle_provider(const void *handle)
{
	return look_up((uintptr_t)handle, false);
}

void *rt_handle_event(const void *handle)
{
	return look_up((uintptr_t)handle, true);
}

uintptr_t rt_handle_next(uintptr_t owner, uintptr_t last)
{
	for (size_t i = last ? last % RT_MAX_HANDLES + 1 : 0; i < RT_MAX_HANDLES; i++) {
		const struct entry *entry = entry_of(i);

		if (!entry)
			break;
		if (entry->handle && entry->owner == owner)
			return entry->handle;
	}
	return 0;
}
