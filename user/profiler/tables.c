// SPDX-License-Identifier: MIT
#include "user/profiler/tables.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/profiler/elf_rows.h"
#include "user/profiler/needed.h"

/* Copies that go on coming from a file show that the kernel has forgotten it. */
#define REBIND_INTERVAL RT_SECOND

/* The size tells a stripped or patched file from its original. Without a build id, all counts. */
struct key {
	uint64_t size, device, inode, modified;
	uint64_t build_id[sizeof(struct rt_build_id) / sizeof(uint64_t) + 1];
};

/* Only the compiler's thread changes these, and does so under the lock. */
struct table {
	LIST_ENTRY(table) link;
	struct key key;
	struct rt_table_handle handle;
	struct rt_unwind_row *rows; /* NULL if it is empty, evicted, or did not fit */
	bool in_kernel, refused;
	_Atomic uint64_t used;
};

/* A module that was asked about lately. */
struct request {
	TAILQ_ENTRY(request) link; /* the latest first */
	struct rt_module *module;
	struct table *table;
	int result; /* for rt_tables_find() */
	bool wanted;
	uint64_t asked, served;
};

struct rt_tables {
	struct rt_tables_config config;
	pthread_mutex_t lock; /* the compiler never holds it for long */
	pthread_cond_t changed;
	pthread_t compiler;
	bool started, busy, closing;
	TAILQ_HEAD(requests, request) requests;
	LIST_HEAD(, table) all;
	size_t size, count; /* of those that have rows */
	uint32_t last_id;
};

void rt_tables_lock(struct rt_tables *tables)
{
	pthread_mutex_lock(&tables->lock);
}

void rt_tables_unlock(struct rt_tables *tables)
{
	pthread_mutex_unlock(&tables->lock);
}

static size_t size_of(const struct table *table)
{
	return roundup(table->handle.count * sizeof(*table->rows), getpagesize());
}

static void free_table(struct table *table)
{
	if (!table->in_kernel)
		free(table->rows);
	free(table);
}

static uint64_t last_use(const struct rt_tables *tables, const struct table *table)
{
	uint64_t used = table->used;

	if (!table->in_kernel)
		return used;
	return MAX(used, rt_kernel_tables_used(tables->config.kernel, table->handle));
}

static void evict(struct rt_tables *tables, struct table *table)
{
	struct request *request;

	rt_tables_lock(tables);
	LIST_REMOVE(table, link);
	TAILQ_FOREACH(request, &tables->requests, link) {
		if (request->table == table) {
			request->table = NULL;
			request->result = -EAGAIN;
		}
	}
	rt_tables_unlock(tables);
	tables->size -= table->refused ? 0 : size_of(table);
	tables->count--;
	if (table->in_kernel)
		rt_kernel_tables_remove(tables->config.kernel, table->handle, table->rows);
	free_table(table);
}

/* Returns the longest idle, or NULL, and what evicting all the idle ones would free. */
static struct table *find_idle(const struct rt_tables *tables, size_t *size)
{
	uint64_t now = rt_host_time(CLOCK_MONOTONIC);
	struct table *table, *oldest = NULL;

	*size = 0;
	LIST_FOREACH(table, &tables->all, link) {
		if (last_use(tables, table) + tables->config.idle > now)
			continue;
		*size += table->refused ? 0 : size_of(table);
		if (!oldest || last_use(tables, table) < last_use(tables, oldest))
			oldest = table;
	}
	return oldest;
}

/* Evicts nothing if that would not be enough. */
static bool make_room(struct rt_tables *tables, size_t size, size_t count)
{
	while (tables->size + size > tables->config.budget ||
	       tables->count + count > RT_MAX_TABLES) {
		size_t idle;
		struct table *oldest = find_idle(tables, &idle);

		if (!oldest || tables->size - idle + size > tables->config.budget)
			return false;
		evict(tables, oldest);
	}
	return true;
}

static void move_to_kernel(struct rt_tables *tables, struct table *table)
{
	struct rt_unwind_row *rows =
		rt_kernel_tables_add(tables->config.kernel, table->handle, table->rows);

	/* Otherwise copies go on coming, and we finish them. */
	if (!rows)
		return;
	free(table->rows);
	table->rows = rows;
	table->in_kernel = true;
}

/* A table that is refused keeps its count, so that a retry need not compile it to find out. */
static int compile(struct rt_tables *tables, struct table *table, struct rt_module *module, int fd)
{
	size_t limit = tables->config.budget / sizeof(*table->rows) + 1;
	struct rt_unwind_table compiled;
	int err = rt_elf_rows(&compiled, fd, limit);

	if (err == -ENOMEM || !rt_module_is_unchanged(module, fd)) {
		rt_unwind_table_free(&compiled);
		return -ESTALE;
	}
	table->handle = (struct rt_table_handle){ ++tables->last_id, compiled.count };
	table->refused = compiled.cut || !make_room(tables, size_of(table), 1);
	if (table->refused || !compiled.count) {
		rt_unwind_table_free(&compiled);
		return 0;
	}
	table->rows = compiled.rows;
	tables->size += size_of(table);
	if (tables->config.kernel)
		move_to_kernel(tables, table);
	return 0;
}

static void warn_of_refusal(const struct rt_tables *tables, const struct rt_module *module)
{
	tables->config.log(
		RINGTRACE_WARNING,
		"the unwind table of %s does not fit into the %zu MiB that all tables share, so stacks end there with [broken]; record fewer programs at once, or use --unwind fp if it has frame pointers",
		rt_module_path(module), tables->config.budget >> 20);
}

static struct table *add_table(struct rt_tables *tables, const struct key *key,
			       struct rt_module *module, int fd)
{
	struct table *table = calloc(1, sizeof(*table));

	if (!table || compile(tables, table, module, fd)) {
		free(table);
		return NULL;
	}
	if (table->refused)
		warn_of_refusal(tables, module);
	table->key = *key;
	table->used = rt_host_time(CLOCK_MONOTONIC);
	tables->count++;
	LIST_INSERT_HEAD(&tables->all, table, link);
	return table;
}

static struct key key_of(const struct rt_module *module, int fd)
{
	const struct rt_build_id *build_id = rt_module_build_id(module);
	struct stat status = { 0 };
	struct key key;

	fstat(fd, &status);
	key = (struct key){ .size = status.st_size };
	memcpy(key.build_id, build_id, sizeof(*build_id));
	if (!build_id->size && !rt_module_is_vdso(module)) {
		key.device = status.st_dev;
		key.inode = status.st_ino;
		key.modified = rt_host_nanoseconds(status.st_mtim);
	}
	return key;
}

static struct table *get_table(struct rt_tables *tables, struct rt_module *module, int fd)
{
	struct key key = key_of(module, fd);
	struct table *table;

	LIST_FOREACH(table, &tables->all, link)
		if (!memcmp(&table->key, &key, sizeof(key)))
			break;
	if (table && table->refused) {
		/* make_room() must not evict the very table that we hold. */
		table->used = UINT64_MAX / 2;
		if (make_room(tables, size_of(table), 0)) {
			evict(tables, table);
			table = NULL;
		} else {
			table->used = rt_host_time(CLOCK_MONOTONIC);
		}
	}
	return table ?: add_table(tables, &key, module, fd);
}

/* NULL if the file is out of reach. */
static struct table *load(struct rt_tables *tables, struct rt_module *module)
{
	int fd = rt_module_file(module);
	struct table *table = fd < 0 ? NULL : get_table(tables, module, fd);

	if (table && tables->config.kernel && (table->in_kernel || !table->handle.count))
		rt_kernel_tables_bind(tables->config.kernel, table->handle,
				      rt_module_is_vdso(module) ? -1 : fd);
	if (fd >= 0)
		close(fd);
	return table;
}

/* These two are called with the lock held, and drop it meanwhile. */
static void serve(struct rt_tables *tables, struct request *request)
{
	struct table *table;

	rt_tables_unlock(tables);
	table = load(tables, request->module);
	rt_tables_lock(tables);
	/* A file that is overwritten by now still has the table that it had. */
	request->table = table ?: request->table;
	request->result = request->table && request->table->refused ? -ENOSPC : 0;
	request->served = rt_host_time(CLOCK_MONOTONIC);
	request->wanted = false;
}

static void commit(struct rt_tables *tables)
{
	rt_tables_unlock(tables);
	if (tables->config.kernel)
		rt_kernel_tables_commit(tables->config.kernel);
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
			pthread_cond_wait(&tables->changed, &tables->lock);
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
	request->asked = rt_host_time(CLOCK_MONOTONIC);
	due = request->asked > request->served + REBIND_INTERVAL &&
	      (tables->config.kernel || request->result);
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
		prepare_region(preparation,
			       &(struct rt_region){ .device = status.st_dev,
						    .inode = status.st_ino,
						    .time = rt_host_time(CLOCK_MONOTONIC),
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
	uint64_t now = rt_host_time(CLOCK_MONOTONIC);

	rt_tables_lock(tables);
	forget_requests(tables, now - MIN(now, tables->config.idle));
	rt_tables_unlock(tables);
}

int rt_tables_open(struct rt_tables **out, const struct rt_tables_config *config)
{
	struct rt_tables *tables = *out = calloc(1, sizeof(*tables));

	if (!tables)
		return -ENOMEM;
	tables->config = *config;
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
	for (struct table *table = LIST_FIRST(&tables->all), *next; table; table = next) {
		next = LIST_NEXT(table, link);
		if (table->in_kernel)
			munmap(table->rows, size_of(table));
		free_table(table);
	}
	if (tables->config.kernel)
		rt_kernel_tables_commit(tables->config.kernel);
	free(tables);
}
