/* SPDX-License-Identifier: MIT */
/* Perf events that write to a ring on each CPU, and a thread that wakes as the rings fill. */
#pragma once

#include <pthread.h>

#include "user/base/vector.h"
#include "user/profiler/perf_ring.h"

/* Set the first three and leave the rest zero. */
struct rt_perf_listener {
	void (*woken)(void *context); /* on the thread, with the lock */
	void *context;
	unsigned pause_us; /* after each call */
	pthread_mutex_t lock;
	rt_vector(struct rt_perf_ring) rings;
	rt_vector(int) events; /* descriptors */
	int epoll, stop;
	bool running;
	pthread_t thread;
};

/* Close @listener also if this fails. */
int rt_perf_listener_open(struct rt_perf_listener *listener);
/* Also wakes the thread while @fd is readable. */
int rt_perf_listener_watch(struct rt_perf_listener *listener, int fd);
int rt_perf_listener_start(struct rt_perf_listener *listener, const char *thread_name);
/*
 * Opens a ring on each CPU that is online and has none, with rt_perf_ring_open()'s @size. After a
 * failure, those that it has opened stay.
 */
int rt_perf_listener_add_rings(struct rt_perf_listener *listener, size_t size);
/* Takes over the event @fd, which may be the error of its opening. */
int rt_perf_listener_add_event(struct rt_perf_listener *listener, int fd,
			       const struct rt_perf_ring *output);
/* As rt_perf_ring_read(), for every ring. Hold the lock. */
bool rt_perf_listener_read(struct rt_perf_listener *listener, rt_perf_record_fn *visit,
			   void *context);
/* While the thread does not run. */
void rt_perf_listener_close_rings(struct rt_perf_listener *listener);
void rt_perf_listener_close(struct rt_perf_listener *listener);
