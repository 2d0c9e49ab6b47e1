// SPDX-License-Identifier: MIT
#include "user/profiler/processes/worker.h"

#include "user/base/privileges.h"
#include "user/profiler/host.h"
#include "user/profiler/processes/modules.h"

/* Drops the lock meanwhile. */
static void do_next(struct rt_worker *worker)
{
	struct rt_module **first = rt_fifo_at(&worker->queue, 0), *module = first ? *first : NULL;

	if (module)
		rt_fifo_remove(&worker->queue);
	pthread_mutex_unlock(&worker->lock);
	if (module) {
		worker->work(worker, module);
		rt_module_release(module);
	} else if (worker->end_batch) {
		worker->end_batch(worker);
	}
	pthread_mutex_lock(&worker->lock);
	worker->busy = module || rt_fifo_count(&worker->queue);
}

static void *run(void *context)
{
	struct rt_worker *worker = context;

	pthread_mutex_lock(&worker->lock);
	while (!worker->closing) {
		if (worker->busy) {
			do_next(worker);
			continue;
		}
		pthread_cond_broadcast(&worker->changed);
		rt_privileges_suspend();
		pthread_cond_wait(&worker->changed, &worker->lock);
		rt_privileges_follow();
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

int rt_worker_start(struct rt_worker *worker)
{
	int err = rt_host_thread(&worker->thread, worker->name, run, worker);

	worker->started = !err;
	return err;
}

bool rt_worker_add(struct rt_worker *worker, struct rt_module *module)
{
	bool added;

	pthread_mutex_lock(&worker->lock);
	added = (worker->started || !rt_worker_start(worker)) &&
		rt_fifo_add(&worker->queue, module) && rt_module_hold(module);
	worker->busy |= added;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	return added;
}

void rt_worker_wait(struct rt_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	while (worker->busy)
		pthread_cond_wait(&worker->changed, &worker->lock);
	pthread_mutex_unlock(&worker->lock);
}

void rt_worker_close(struct rt_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->closing = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	if (worker->started)
		pthread_join(worker->thread, NULL);
	for (size_t i = 0; i < rt_fifo_count(&worker->queue); i++)
		rt_module_release(*rt_fifo_at(&worker->queue, i));
	rt_vector_free(&worker->queue.all);
}
