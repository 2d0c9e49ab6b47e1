// SPDX-License-Identifier: MIT
#include "user/profiler/tables/tables.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/privileges.h"
#include "user/profiler/host.h"
#include "user/profiler/tables/needed.h"

/* Copies that go on coming from a file show that the kernel has forgotten it. */
#define REBIND_INTERVAL RT_SECOND

/* A module that was asked about lately. */
struct request {
	TAILQ_ENTRY(request) link; /* the latest first */
	struct rt_module *module;
	struct rt_table *table;
	int result; /* for rt_tables_find() */
	bool wanted;
	uint64_t asked, served;
};

struct rt_tables {
	struct rt_table_store store; /* the compiler's */
	pthread_mutex_t lock;	     /* the compiler never holds it for long */
	pthread_cond_t changed;
	pthread_t compiler;
	bool started, busy, closing;
	TAILQ_HEAD(requests, request) requests;
};

void rt_tables_lock(struct rt_tables *tables)
{
	pthread_mutex_lock(&tables->lock);
}

void rt_tables_unlock(struct rt_tables *tables)
{
	pthread_mutex_unlock(&tables->lock);
}

static void forget_table(struct rt_table_store *store, const struct rt_table *table)
{
	struct rt_tables *tables = (struct rt_tables *)store;
	struct request *request;

	rt_tables_lock(tables);
	TAILQ_FOREACH(request, &tables->requests, link) {
		if (request->table == table) {
			request->table = NULL;
			request->result = -EAGAIN;
		}
	}
	rt_tables_unlock(tables);
}

/* These two are called with the lock held, and drop it meanwhile. */
static void serve(struct rt_tables *tables, struct request *request)
{
	struct rt_table *table;

	rt_tables_unlock(tables);
	table = rt_table_store_load(&tables->store, request->module);
	rt_tables_lock(tables);
	/* A file that is overwritten by now still has the table that it had. */
	request->table = table ?: request->table;
	request->result = request->table && request->table->refused ? -ENOSPC : 0;
	request->served = rt_now();
	request->wanted = false;
}

static void commit(struct rt_tables *tables)
{
	rt_tables_unlock(tables);
	if (tables->store.config.kernel)
		rt_kernel_tables_commit(tables->store.config.kernel);
	rt_tables_lock(tables);
}

static struct request *next_wanted(const struct rt_tables *tables)
{
	struct request *request;

	TAILQ_FOREACH_REVERSE(request, &tables->requests, requests, link)
	if (request->wanted)
		break;
	return request;
}

static void *run_compiler(void *context)
{
	struct rt_tables *tables = context;

	rt_tables_lock(tables);
	while (!tables->closing) {
		struct request *request = next_wanted(tables);

		if (request) {
			serve(tables, request);
		} else if (tables->busy) {
			commit(tables);
			tables->busy = next_wanted(tables);
			pthread_cond_broadcast(&tables->changed);
		} else {
			rt_privileges_suspend();
			pthread_cond_wait(&tables->changed, &tables->lock);
			rt_privileges_follow();
		}
	}
	rt_tables_unlock(tables);
	return NULL;
}

static bool want(struct rt_tables *tables, struct request *request)
{
	if (!tables->started &&
	    rt_host_thread(&tables->compiler, "ringtrace-cfi", run_compiler, tables))
		return false;
	request->wanted = tables->started = tables->busy = true;
	pthread_cond_broadcast(&tables->changed);
	return true;
}

static struct request *get_request(struct rt_tables *tables, struct rt_module *module)
{
	struct request *request;

	TAILQ_FOREACH(request, &tables->requests, link)
		if (request->module == module)
			break;
	if (request) {
		TAILQ_REMOVE(&tables->requests, request, link);
	} else {
		request = malloc(sizeof(*request));
		if (!request)
			return NULL;
		*request = (struct request){ .module = rt_module_hold(module), .result = -EAGAIN };
	}
	TAILQ_INSERT_HEAD(&tables->requests, request, link);
	return request;
}

int rt_tables_find(struct rt_tables *tables, struct rt_module *module, struct rt_unwind_table *out)
{
	struct request *request = get_request(tables, module);
	bool due;

	*out = (struct rt_unwind_table){ 0 };
	if (!request)
		return -ENOMEM;
	request->asked = rt_now();
	due = request->asked > request->served + REBIND_INTERVAL &&
	      (tables->store.config.kernel || request->result);
	if (!request->wanted && (request->result == -EAGAIN || due) && !want(tables, request))
		return -ENOMEM;
	if (request->table && !request->result) {
		request->table->used = request->asked;
		out->rows = request->table->rows;
		out->count = request->table->handle.count;
	}
	return request->result;
}

struct preparation {
	struct rt_tables *tables;
	struct rt_modules *modules;
};

static void prepare_region(const struct preparation *preparation, const struct rt_region *region)
{
	struct rt_module *module = rt_module_of(preparation->modules, region);
	struct rt_unwind_table table;

	if (!module)
		return;
	rt_tables_lock(preparation->tables);
	rt_tables_find(preparation->tables, module, &table);
	rt_tables_unlock(preparation->tables);
	rt_module_release(module);
}

static void prepare_file(void *preparation, const char *path)
{
	struct stat status;

	if (!stat(path, &status))
		prepare_region(preparation, &(struct rt_region){ .device = status.st_dev,
								 .inode = status.st_ino,
								 .time = rt_now(),
								 .tid = getpid(),
								 .path = path });
}

void rt_tables_prepare(struct rt_tables *tables, struct rt_modules *modules, char *const *command)
{
	struct preparation preparation = { tables, modules };

	rt_needed_files(command, prepare_file, &preparation);
	prepare_region(&preparation, &(struct rt_region){ .start = UINT64_MAX, .path = "[vdso]" });
	rt_tables_lock(tables);
	while (tables->busy)
		pthread_cond_wait(&tables->changed, &tables->lock);
	rt_tables_unlock(tables);
}

static void forget_requests(struct rt_tables *tables, uint64_t before)
{
	for (struct request *request = TAILQ_FIRST(&tables->requests), *next; request;
	     request = next) {
		next = TAILQ_NEXT(request, link);
		if (!tables->closing && (request->wanted || request->asked >= before))
			continue;
		TAILQ_REMOVE(&tables->requests, request, link);
		rt_module_release(request->module);
		free(request);
	}
}

void rt_tables_sweep(struct rt_tables *tables)
{
	uint64_t now = rt_now();

	rt_tables_lock(tables);
	forget_requests(tables, now - MIN(now, tables->store.config.idle));
	rt_tables_unlock(tables);
}

int rt_tables_open(struct rt_tables **out, const struct rt_tables_config *config)
{
	struct rt_tables *tables = *out = calloc(1, sizeof(*tables));

	if (!tables)
		return -ENOMEM;
	tables->store = (struct rt_table_store){ .config = *config, .evicting = forget_table };
	pthread_mutex_init(&tables->lock, NULL);
	pthread_cond_init(&tables->changed, NULL);
	TAILQ_INIT(&tables->requests);
	return 0;
}

void rt_tables_close(struct rt_tables *tables)
{
	if (!tables)
		return;
	rt_tables_lock(tables);
	tables->closing = true;
	pthread_cond_broadcast(&tables->changed);
	rt_tables_unlock(tables);
	if (tables->started)
		pthread_join(tables->compiler, NULL);
	forget_requests(tables, 0);
	rt_table_store_free(&tables->store);
	free(tables);
}
