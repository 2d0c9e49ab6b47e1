// SPDX-License-Identifier: MIT
#include "user/profiler/tables/tables.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/profiler/processes/worker.h"
#include "user/profiler/tables/elf_rows.h"

/* Copies that go on coming from a file show that the kernel has forgotten it. */
#define REBIND_INTERVAL RT_SECOND

struct table {
	uint64_t key;
	struct rt_table_handle handle;
	struct rt_unwind_row *rows; /* NULL if it was refused; its count stays, for the next try */
	bool in_kernel;
	_Atomic uint64_t used;
};

struct rt_tables {
	struct rt_worker compiler;
	struct rt_tables_config config;
	pthread_mutex_t lock;	     /* the compiler takes it to change @all or a module's part */
	rt_vector(struct table) all; /* by key */
	size_t size;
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

static size_t place_of(const struct rt_tables *tables, uint64_t key)
{
	return rt_bisect(i, rt_count(&tables->all), tables->all.items[i].key >= key);
}

/* The result holds until @all changes. */
static struct table *find(const struct rt_tables *tables, uint64_t key)
{
	size_t at = place_of(tables, key);

	return at < rt_count(&tables->all) && tables->all.items[at].key == key
		       ? &tables->all.items[at]
		       : NULL;
}

static size_t size_of(const struct table *table)
{
	return roundup(table->handle.count * sizeof(*table->rows), getpagesize());
}

static void free_rows(struct table *table)
{
	if (table->in_kernel)
		munmap(table->rows, size_of(table));
	else
		free(table->rows);
}

static uint64_t last_use(const struct rt_tables *tables, const struct table *table)
{
	uint64_t used = table->used;

	if (!table->in_kernel)
		return used;
	return MAX(used, rt_kernel_tables_used(tables->config.kernel, table->handle));
}

static void evict(struct rt_tables *tables, struct table *place)
{
	struct table table;

	rt_tables_lock(tables);
	table = *place;
	rt_remove(&tables->all, place - tables->all.items, 1);
	rt_tables_unlock(tables);
	tables->size -= table.rows ? size_of(&table) : 0;
	if (table.in_kernel)
		rt_kernel_tables_remove(tables->config.kernel, table.handle);
	free_rows(&table);
}

/* Evicts the tables that have been idle longest, but none if all of them would not be enough. */
static bool make_room(struct rt_tables *tables, size_t size)
{
	while (tables->size + size > tables->config.budget) {
		struct table *oldest = NULL;
		uint64_t now = rt_now();
		size_t idle = 0;

		rt_each(table, &tables->all) {
			if (last_use(tables, table) + tables->config.idle > now)
				continue;
			idle += table->rows ? size_of(table) : 0;
			if (!oldest || last_use(tables, table) < last_use(tables, oldest))
				oldest = table;
		}
		if (!oldest || tables->size - idle + size > tables->config.budget)
			return false;
		evict(tables, oldest);
	}
	return true;
}

/* If the kernel does not take it, copies go on coming, and we finish them. */
static void keep(struct rt_tables *tables, struct table *table, struct rt_unwind_table *compiled)
{
	if (tables->config.kernel)
		table->rows =
			rt_kernel_tables_add(tables->config.kernel, table->handle, compiled->rows);
	table->in_kernel = table->rows;
	if (!table->in_kernel) {
		table->rows = compiled->rows;
		compiled->rows = NULL;
	}
	tables->size += size_of(table);
}

static bool add(struct rt_tables *tables, uint64_t key, struct rt_unwind_table *compiled,
		const char *path)
{
	struct table table = { key, { ++tables->last_id, compiled->count }, .used = rt_now() };
	bool reserved;

	rt_tables_lock(tables);
	reserved = rt_buffer_reserve(&tables->all.bytes, sizeof(table));
	rt_tables_unlock(tables);
	if (!reserved)
		return false;
	if (!compiled->cut && make_room(tables, size_of(&table)))
		keep(tables, &table, compiled);
	else
		tables->config.log(
			RINGTRACE_WARNING,
			"the unwind table of %s does not fit into the %zu MiB that all tables share, so stacks end there with [broken]; record fewer programs at once, or use --unwind fp if it has frame pointers",
			path, tables->config.budget >> 20);
	rt_tables_lock(tables);
	*rt_insert(&tables->all, place_of(tables, key), 1) = table;
	rt_tables_unlock(tables);
	return true;
}

/* Whether the table of @key is there, or was refused and would be again. */
static bool is_settled(struct rt_tables *tables, uint64_t key)
{
	struct table *table = find(tables, key);

	if (table && !table->rows && make_room(tables, size_of(table)) &&
	    (table = find(tables, key)))
		evict(tables, table);
	return find(tables, key);
}

/* Compiles the table if need be. @key becomes 0 if it is empty. False if it cannot be read now. */
static bool load(struct rt_tables *tables, struct rt_module *module, int fd, uint64_t *key)
{
	size_t limit = tables->config.budget / sizeof(struct rt_unwind_row) + 1;
	struct rt_unwind_table compiled = { 0 };
	struct rt_elf_cfi cfi;
	Elf *elf = rt_elf_begin(fd);
	bool read = elf || !module->summary.code_end;

	*key = rt_elf_cfi(&cfi, elf, module->root, module->path) ? rt_unwind_hash(&cfi.input) : 0;
	if (*key && !is_settled(tables, *key)) {
		if (!cfi.go.count && rt_go_built(elf))
			tables->config.log(
				RINGTRACE_WARNING,
				"%s was built by a version of Go that ringtrace does not know, so its stacks may break and lack names; build it with Go 1.18 or later, or update ringtrace",
				module->path);
		read = !rt_elf_rows(&compiled, elf, &cfi, limit);
		*key = compiled.count ? *key : 0;
	}
	read = read && rt_module_is_unchanged(module, fd) &&
	       (!compiled.count || add(tables, *key, &compiled, module->path));
	rt_unwind_table_free(&compiled);
	rt_buffer_free(&cfi.debug_frame);
	elf_end(elf);
	return read;
}

static void serve(struct rt_worker *compiler, struct rt_module *module)
{
	struct rt_tables *tables = (struct rt_tables *)compiler;
	uint64_t key = module->table.key;
	int fd = rt_module_file(module);
	bool known = is_settled(tables, key) || (fd >= 0 && load(tables, module, fd, &key));
	const struct table *table = find(tables, key) ?: &(struct table){ .in_kernel = true };

	if (known && fd >= 0 && tables->config.kernel && table->in_kernel &&
	    (module->identity.origin == RT_PLAIN_FILE || module->identity.origin == RT_VDSO))
		rt_kernel_tables_bind(tables->config.kernel, table->handle, &module->summary,
				      module->identity.origin == RT_VDSO ? -1 : fd);
	if (fd >= 0)
		close(fd);
	rt_tables_lock(tables);
	module->table = (struct rt_module_table){ known ? key : 0, rt_now(), false };
	rt_tables_unlock(tables);
}

static void commit(struct rt_worker *compiler)
{
	struct rt_tables *tables = (struct rt_tables *)compiler;

	if (tables->config.kernel)
		rt_kernel_tables_commit(tables->config.kernel);
}

int rt_tables_find(struct rt_tables *tables, struct rt_module *module, struct rt_unwind_table *out)
{
	struct rt_module_table *own = &module->table;
	struct table *table = find(tables, own->key);
	bool missing = !table && (own->key || !own->served), refused = table && !table->rows;
	uint64_t now = rt_now();
	bool due = (tables->config.kernel || refused) && now > own->served + REBIND_INTERVAL;

	*out = (struct rt_unwind_table){ 0 };
	if ((missing || due) && !own->wanted)
		own->wanted = rt_worker_add(&tables->compiler, module);
	if (missing)
		return own->wanted ? -EAGAIN : -ENOMEM;
	if (table)
		table->used = now;
	if (table && !refused)
		*out = (struct rt_unwind_table){ table->rows, table->handle.count, false };
	return refused ? -ENOSPC : 0;
}

void rt_tables_request(struct rt_tables *tables, struct rt_module *module)
{
	rt_tables_lock(tables);
	rt_tables_find(tables, module, &(struct rt_unwind_table){ 0 });
	rt_tables_unlock(tables);
}

/*
 * Not for a deleted file: the next one may get its inode and its address, and would look the same
 * to the kernel. Copies of the stack serve there.
 */
bool rt_tables_bind_area(struct rt_tables *tables, const struct rt_mapping *mapping,
			 const struct rt_image *image)
{
	struct rt_module *module = mapping->module;
	const struct table *table;
	int err;

	if (!tables->config.kernel ||
	    (module->identity.origin == RT_LOADED_IMAGE && !rt_is_memory_path(module->path)))
		return true;
	rt_tables_lock(tables);
	err = rt_tables_find(tables, module, &(struct rt_unwind_table){ 0 });
	table = find(tables, module->table.key);
	if (table && table->in_kernel)
		rt_kernel_tables_bind_area(tables->config.kernel, table->handle, mapping, image);
	rt_tables_unlock(tables);
	return err != -EAGAIN;
}

void rt_tables_prepare(struct rt_tables *tables, const rt_module_list *modules)
{
	rt_each(module, modules)
		rt_worker_add(&tables->compiler, *module);
	rt_worker_wait(&tables->compiler);
}

int rt_tables_open(struct rt_tables **tables, const struct rt_tables_config *config)
{
	*tables = malloc(sizeof(**tables));
	if (!*tables)
		return -ENOMEM;
	**tables = (struct rt_tables){ .compiler = { .name = "ringtrace-cfi", serve, commit },
				       .config = *config };
	return 0;
}

void rt_tables_close(struct rt_tables *tables)
{
	if (!tables)
		return;
	rt_worker_close(&tables->compiler);
	commit(&tables->compiler);
	rt_each(table, &tables->all)
		free_rows(table);
	rt_vector_free(&tables->all);
	free(tables);
}
