// SPDX-License-Identifier: MIT
#include "user/profiler/processes/threads.h"

#include <stdlib.h>
#include <string.h>

static int compare_tid(const void *key, const void *entry)
{
	return *(const pid_t *)key - ((const struct rt_thread *)entry)->tid;
}

struct rt_thread *rt_threads_find(const struct rt_threads *threads, pid_t tid)
{
	if (!rt_threads_count(threads))
		return NULL;
	return bsearch(&tid, threads->sorted.data, rt_threads_count(threads),
		       sizeof(struct rt_thread), compare_tid);
}

struct rt_thread *rt_threads_set(struct rt_threads *threads, pid_t tid, const char *name)
{
	struct rt_thread fresh = { .tid = tid }, *place = rt_threads_find(threads, tid);

	memcpy(fresh.name, name, strnlen(name, sizeof(fresh.name) - 1));
	if (!place) {
		place = rt_buffer_extend(&threads->sorted, sizeof(fresh));
		if (!place)
			return NULL;
		for (; place > rt_threads_at(threads, 0) && place[-1].tid > tid; place--)
			*place = place[-1];
	}
	*place = fresh;
	return place;
}

void rt_threads_remove(struct rt_threads *threads, struct rt_thread *thread)
{
	threads->sorted.size -= sizeof(*thread);
	memmove(thread, thread + 1,
		(rt_threads_at(threads, rt_threads_count(threads)) - thread) * sizeof(*thread));
}
