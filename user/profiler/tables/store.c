// SPDX-License-Identifier: MIT
#include "user/profiler/tables/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/tables/elf_rows.h"

static size_t size_of(const struct rt_table *table)
{
	return roundup(table->handle.count * sizeof(*table->rows), getpagesize());
}

static void free_table(struct rt_table *table)
{
	if (!table->in_kernel)
		free(table->rows);
	free(table);
}

static uint64_t last_use(const struct rt_table_store *store, const struct rt_table *table)
{
	uint64_t used = table->used;

	if (!table->in_kernel)
		return used;
	return MAX(used, rt_kernel_tables_used(store->config.kernel, table->handle));
}

static void evict(struct rt_table_store *store, struct rt_table *table)
{
	store->evicting(store, table);
	LIST_REMOVE(table, link);
	store->size -= table->refused ? 0 : size_of(table);
	store->count--;
	if (table->in_kernel)
		rt_kernel_tables_remove(store->config.kernel, table->handle, table->rows);
	free_table(table);
}

/* Returns the longest idle, or NULL, and what evicting all the idle ones would free. */
static struct rt_table *find_idle(const struct rt_table_store *store, size_t *size)
{
	uint64_t now = rt_now();
	struct rt_table *table, *oldest = NULL;

	*size = 0;
	LIST_FOREACH(table, &store->all, link) {
		if (last_use(store, table) + store->config.idle > now)
			continue;
		*size += table->refused ? 0 : size_of(table);
		if (!oldest || last_use(store, table) < last_use(store, oldest))
			oldest = table;
	}
	return oldest;
}

/* Evicts nothing if that would not be enough. */
static bool make_room(struct rt_table_store *store, size_t size, size_t count)
{
	while (store->size + size > store->config.budget || store->count + count > RT_MAX_TABLES) {
		size_t idle;
		struct rt_table *oldest = find_idle(store, &idle);

		if (!oldest || store->size - idle + size > store->config.budget)
			return false;
		evict(store, oldest);
	}
	return true;
}

static void move_to_kernel(struct rt_table_store *store, struct rt_table *table)
{
	struct rt_unwind_row *rows =
		rt_kernel_tables_add(store->config.kernel, table->handle, table->rows);

	/* Otherwise copies go on coming, and we finish them. */
	if (!rows)
		return;
	free(table->rows);
	table->rows = rows;
	table->in_kernel = true;
}

/* A table that is refused keeps its count, so that a retry need not compile it to find out. */
static int compile(struct rt_table_store *store, struct rt_table *table, struct rt_module *module,
		   int fd)
{
	size_t limit = store->config.budget / sizeof(*table->rows) + 1;
	struct rt_unwind_table compiled;
	int err = rt_elf_rows(&compiled, fd, limit, module->identity.origin == RT_VDSO);

	if (err == -ENOMEM || !rt_module_is_unchanged(module, fd)) {
		rt_unwind_table_free(&compiled);
		return -ESTALE;
	}
	table->handle = (struct rt_table_handle){ ++store->last_id, compiled.count };
	table->refused = compiled.cut || !make_room(store, size_of(table), 1);
	if (table->refused || !compiled.count) {
		rt_unwind_table_free(&compiled);
		return 0;
	}
	table->rows = compiled.rows;
	store->size += size_of(table);
	if (store->config.kernel)
		move_to_kernel(store, table);
	return 0;
}

static void warn_of_refusal(const struct rt_table_store *store, const struct rt_module *module)
{
	store->config.log(
		RINGTRACE_WARNING,
		"the unwind table of %s does not fit into the %zu MiB that all tables share, so stacks end there with [broken]; record fewer programs at once, or use --unwind fp if it has frame pointers",
		module->path, store->config.budget >> 20);
}

static struct rt_table *add_table(struct rt_table_store *store, const struct rt_table_key *key,
				  struct rt_module *module, int fd)
{
	struct rt_table *table = calloc(1, sizeof(*table));

	if (!table || compile(store, table, module, fd)) {
		free(table);
		return NULL;
	}
	if (table->refused)
		warn_of_refusal(store, module);
	table->key = *key;
	table->used = rt_now();
	store->count++;
	LIST_INSERT_HEAD(&store->all, table, link);
	return table;
}

static struct rt_table_key key_of(const struct rt_module *module)
{
	struct rt_table_key key = { module->summary.build_id, module->identity };

	if (key.build_id.size)
		key.file = (struct rt_module_identity){ .size = key.file.size };
	return key;
}

static bool same_key(const struct rt_table_key *a, const struct rt_table_key *b)
{
	return !memcmp(&a->build_id, &b->build_id, sizeof(a->build_id)) &&
	       !memcmp(&a->file, &b->file, sizeof(a->file));
}

static struct rt_table *get_table(struct rt_table_store *store, struct rt_module *module, int fd)
{
	struct rt_table_key key = key_of(module);
	struct rt_table *table;

	LIST_FOREACH(table, &store->all, link)
		if (same_key(&table->key, &key))
			break;
	if (table && table->refused) {
		/* make_room() must not evict the very table that we hold. */
		table->used = UINT64_MAX / 2;
		if (make_room(store, size_of(table), 0)) {
			evict(store, table);
			table = NULL;
		} else {
			table->used = rt_now();
		}
	}
	return table ?: add_table(store, &key, module, fd);
}

struct rt_table *rt_table_store_load(struct rt_table_store *store, struct rt_module *module)
{
	int fd = rt_module_file(module);
	struct rt_table *table = fd < 0 ? NULL : get_table(store, module, fd);

	if (table && store->config.kernel && (table->in_kernel || !table->handle.count))
		rt_kernel_tables_bind(store->config.kernel, table->handle,
				      module->identity.origin == RT_VDSO ? -1 : fd);
	if (fd >= 0)
		close(fd);
	return table;
}

void rt_table_store_free(struct rt_table_store *store)
{
	for (struct rt_table *table = LIST_FIRST(&store->all), *next; table; table = next) {
		next = LIST_NEXT(table, link);
		if (table->in_kernel)
			munmap(table->rows, size_of(table));
		free_table(table);
	}
	if (store->config.kernel)
		rt_kernel_tables_commit(store->config.kernel);
}
