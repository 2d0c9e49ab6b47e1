/* SPDX-License-Identifier: MIT */
/* A thread that does slow work on modules, in the order asked for. Any thread may call. */
#pragma once

#include <pthread.h>

#include "user/base/fifo.h"

struct rt_module;

/* Set the first three and leave the rest zero. */
struct rt_worker {
	const char *name;
	void (*work)(struct rt_worker *worker, struct rt_module *module);
	void (*end_batch)(struct rt_worker *worker); /* when the queue is empty; may be NULL */
	pthread_mutex_t lock;			     /* never held during those two */
	pthread_cond_t changed;
	pthread_t thread;
	bool started, busy, closing;
	rt_fifo(struct rt_module *) queue; /* of references */
};

/* Starts the thread, which the first module does otherwise. 0 or -errno. */
int rt_worker_start(struct rt_worker *worker);
/* False if there is no memory or no thread for it. */
bool rt_worker_add(struct rt_worker *worker, struct rt_module *module);
/* Returns when all is done, and the batch has ended. */
void rt_worker_wait(struct rt_worker *worker);
/* Drops the work that has not begun. */
void rt_worker_close(struct rt_worker *worker);
