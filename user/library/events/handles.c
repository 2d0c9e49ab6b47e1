// SPDX-License-Identifier: MIT
#include "user/library/events/handles.h"

#include <stdlib.h>

struct rt_handle *rt_handle_chunks[RT_MAX_HANDLES / RT_HANDLE_CHUNK];

static uintptr_t serial;
static size_t lowest_free;

static struct rt_handle *find_free(void)
{
	for (; lowest_free < RT_MAX_HANDLES; lowest_free++) {
		struct rt_handle **chunk = &rt_handle_chunks[lowest_free / RT_HANDLE_CHUNK], *entry;

		if (!*chunk)
			rt_atomic_store(chunk, calloc(RT_HANDLE_CHUNK, sizeof(**chunk)), RELEASE);
		entry = rt_handle_entry(lowest_free);
		if (!entry || !entry->handle)
			return entry;
	}
	return NULL;
}

uintptr_t rt_handle_open(void *object, uintptr_t owner)
{
	struct rt_handle *entry = find_free();

	if (!entry)
		return 0;
	/* Whoever sees either of these also sees, in rt_handle_look_up(), that the last handle is
	 * gone. */
	rt_atomic_store(&entry->owner, owner, RELEASE);
	rt_atomic_store(&entry->object, object, RELEASE);
	rt_atomic_store(&entry->handle, ++serial * RT_MAX_HANDLES + lowest_free, RELEASE);
	if (owner)
		LIST_INSERT_HEAD(&rt_handle_entry(owner)->events, entry, link);
	return entry->handle;
}

void rt_handle_close(uintptr_t handle)
{
	struct rt_handle *entry = rt_handle_entry(handle);

	rt_atomic_store(&entry->handle, 0, RELAXED);
	if (entry->owner)
		LIST_REMOVE(entry, link);
	if (handle % RT_MAX_HANDLES < lowest_free)
		lowest_free = handle % RT_MAX_HANDLES;
}
