// SPDX-License-Identifier: MIT
#include "user/profiler/processes/threads.h"

static size_t place_of(const rt_threads *threads, pid_t tid)
{
	return rt_bisect(i, rt_count(threads), threads->items[i].tid >= tid);
}

struct rt_thread *rt_threads_find(const rt_threads *threads, pid_t tid)
{
	size_t at = place_of(threads, tid);

	return at < rt_count(threads) && threads->items[at].tid == tid ? &threads->items[at] : NULL;
}

struct rt_thread *rt_threads_set(rt_threads *threads, pid_t tid, const char *name)
{
	struct rt_thread fresh = { .tid = tid }, *place;

	/* First, as @name may be that of another thread, which is about to move. */
	memcpy(fresh.name, name, strnlen(name, sizeof(fresh.name) - 1));
	place = rt_threads_find(threads, tid) ?: rt_insert(threads, place_of(threads, tid), 1);
	if (place)
		*place = fresh;
	return place;
}
