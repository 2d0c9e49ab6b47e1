// SPDX-License-Identifier: MIT
#include "user/profiler/modules.h"

#include <errno.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "user/profiler/host.h"
#include "user/profiler/mapped_file.h"

#define MAX_UNUSED 32	   /* modules kept for the next process that maps them */
#define MAX_OPEN_FILES 256 /* past this, a file is read at once, to spare its descriptor */
#define DELETED " (deleted)"

enum source {
	SOURCE_NONE,
	SOURCE_FILE,
	SOURCE_VDSO,
	SOURCE_KERNEL,
};

/* With the path, the key of a module. Size and time tell of a file rewritten in place. */
struct identity {
	uint64_t source, device, inode, size, modified;
};

struct rt_module {
	struct identity identity;
	struct rt_modules *modules;
	TAILQ_ENTRY(rt_module) link; /* in wanted, which holds a reference, or in unused */
	unsigned references;
	int fd; /* until it is loaded */
	atomic_bool requested, loaded;
	struct rt_symbols symbols;
	char path[];
};

struct rt_modules {
	pthread_mutex_t lock; /* never held across I/O */
	pthread_cond_t wake;
	pthread_t loader;
	bool closing;
	void *tree;
	TAILQ_HEAD(, rt_module) wanted, unused;
	unsigned unused_count;
	atomic_uint open_files;
};

static int compare_modules(const void *left, const void *right)
{
	const struct rt_module *a = left, *b = right;
	int order = memcmp(&a->identity, &b->identity, sizeof(a->identity));

	return order ? order : strcmp(a->path, b->path);
}

static void close_file(struct rt_module *module)
{
	if (module->fd < 0)
		return;
	close(module->fd);
	module->fd = -1;
	module->modules->open_files--;
}

static void free_module(void *pointer)
{
	struct rt_module *module = pointer;

	close_file(module);
	rt_symbols_free(&module->symbols);
	free(module);
}

static struct identity identify(const struct stat *status)
{
	return (struct identity){ SOURCE_FILE, status->st_dev, status->st_ino, status->st_size,
				  rt_host_nanoseconds(status->st_mtim) };
}

static void load_file(struct rt_module *module)
{
	struct identity now = { 0 };
	struct stat status;

	rt_symbols_add_elf(&module->symbols, module->fd);
	if (!fstat(module->fd, &status))
		now = identify(&status);
	/* It was overwritten since we opened it, so these are another program's names. */
	if (memcmp(&now, &module->identity, sizeof(now)) != 0)
		rt_symbols_free(&module->symbols);
	close_file(module);
}

static void load(struct rt_module *module)
{
	if (module->identity.source == SOURCE_FILE)
		load_file(module);
	else if (module->identity.source == SOURCE_VDSO)
		rt_symbols_add_vdso(&module->symbols);
	else if (module->identity.source == SOURCE_KERNEL)
		rt_symbols_add_kernel(&module->symbols);
	rt_symbols_finish(&module->symbols);
	module->loaded = true;
}

/* NULL once we are closing. */
static struct rt_module *next_wanted(struct rt_modules *modules)
{
	struct rt_module *module;

	pthread_mutex_lock(&modules->lock);
	while (!modules->closing && TAILQ_EMPTY(&modules->wanted))
		pthread_cond_wait(&modules->wake, &modules->lock);
	module = modules->closing ? NULL : TAILQ_FIRST(&modules->wanted);
	if (module)
		TAILQ_REMOVE(&modules->wanted, module, link);
	pthread_mutex_unlock(&modules->lock);
	return module;
}

static void *run_loader(void *modules)
{
	for (struct rt_module *module; (module = next_wanted(modules));) {
		load(module);
		rt_module_release(module);
	}
	return NULL;
}

const struct rt_symbols *rt_module_symbols(struct rt_module *module)
{
	struct rt_modules *modules = module->modules;

	if (module->loaded)
		return &module->symbols;
	if (atomic_exchange(&module->requested, true))
		return NULL;
	pthread_mutex_lock(&modules->lock);
	module->references++;
	TAILQ_INSERT_TAIL(&modules->wanted, module, link);
	pthread_cond_signal(&modules->wake);
	pthread_mutex_unlock(&modules->lock);
	return NULL;
}

/* Returns a reference to @fresh, or to the module that it turns out to be. */
static struct rt_module *intern(struct rt_modules *modules, struct rt_module *fresh)
{
	struct rt_module **found, *module;

	pthread_mutex_lock(&modules->lock);
	found = tsearch(fresh, &modules->tree, compare_modules);
	module = found ? *found : NULL;
	if (module && !module->references++ && module != fresh) {
		TAILQ_REMOVE(&modules->unused, module, link);
		modules->unused_count--;
	}
	pthread_mutex_unlock(&modules->lock);
	if (module != fresh)
		free_module(fresh);
	return module;
}

/* Takes @fd over. */
static struct rt_module *get(struct rt_modules *modules, struct identity identity, const char *path,
			     int fd)
{
	size_t length = strlen(path), suffix = strlen(DELETED);
	struct rt_module *module = calloc(1, sizeof(*module) + length + 1);

	if (!module) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	if (length > suffix && !strcmp(path + length - suffix, DELETED))
		length -= suffix;
	*(char *)mempcpy(module->path, path, length) = '\0';
	module->identity = identity;
	module->modules = modules;
	module->fd = fd;
	module->loaded = identity.source == SOURCE_NONE;
	modules->open_files += fd >= 0;
	return intern(modules, module);
}

struct rt_module *rt_module_of(struct rt_modules *modules, const struct rt_region *region)
{
	struct identity identity = { .source = SOURCE_NONE };
	bool anonymous = !*region->path || !strcmp(region->path, "//anon");
	struct rt_module *module;
	struct stat status;
	int fd = region->inode ? rt_mapped_file_open(region, &status) : -1;

	if (fd >= 0)
		identity = identify(&status);
	else if (!strcmp(region->path, "[vdso]") && region->start > UINT32_MAX)
		identity.source = SOURCE_VDSO;
	module = get(modules, identity, anonymous ? "[anon]" : region->path, fd);
	if (module && fd >= 0 && modules->open_files > MAX_OPEN_FILES &&
	    !atomic_exchange(&module->requested, true))
		load(module);
	return module;
}

struct rt_module *rt_module_of_kernel(struct rt_modules *modules)
{
	return get(modules, (struct identity){ .source = SOURCE_KERNEL }, "vmlinux", -1);
}

struct rt_module *rt_module_hold(struct rt_module *module)
{
	pthread_mutex_lock(&module->modules->lock);
	module->references++;
	pthread_mutex_unlock(&module->modules->lock);
	return module;
}

void rt_module_release(struct rt_module *module)
{
	struct rt_modules *modules = module->modules;
	struct rt_module *oldest = NULL;

	pthread_mutex_lock(&modules->lock);
	if (!--module->references) {
		TAILQ_INSERT_TAIL(&modules->unused, module, link);
		modules->unused_count++;
	}
	if (modules->unused_count > MAX_UNUSED) {
		oldest = TAILQ_FIRST(&modules->unused);
		TAILQ_REMOVE(&modules->unused, oldest, link);
		modules->unused_count--;
		tdelete(oldest, &modules->tree, compare_modules);
	}
	pthread_mutex_unlock(&modules->lock);
	if (oldest)
		free_module(oldest);
}

const char *rt_module_path(const struct rt_module *module)
{
	return module->path;
}

int rt_modules_open(struct rt_modules **out)
{
	struct rt_modules *modules = calloc(1, sizeof(*modules));
	int err;

	if (!modules)
		return -ENOMEM;
	pthread_mutex_init(&modules->lock, NULL);
	pthread_cond_init(&modules->wake, NULL);
	TAILQ_INIT(&modules->wanted);
	TAILQ_INIT(&modules->unused);
	err = rt_host_thread(&modules->loader, "ringtrace-names", run_loader, modules);
	if (err)
		free(modules);
	else
		*out = modules;
	return err;
}

void rt_modules_close(struct rt_modules *modules)
{
	if (!modules)
		return;
	pthread_mutex_lock(&modules->lock);
	modules->closing = true;
	pthread_cond_signal(&modules->wake);
	pthread_mutex_unlock(&modules->lock);
	pthread_join(modules->loader, NULL);
	tdestroy(modules->tree, free_module);
	free(modules);
}
