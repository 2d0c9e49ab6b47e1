// SPDX-License-Identifier: MIT
#include "user/profiler/processes/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "user/base/system.h"
#include "user/profiler/processes/elf_copy.h"
#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/processes/worker.h"
#include "user/profiler/symbols/symbolizer.h"
#include "user/profiler/symbols/symtab.h"

#define MAX_UNUSED 32	       /* modules kept for the next process that maps them */
#define MAX_OPEN_FILES 256     /* past this, a file is found again when it is needed */
#define MAX_COPIED (128 << 20) /* by all copies together */
#define FRESH_AGE (60 * RT_SECOND)
#define FRESH_SIZE (16 << 20)
#define DELETED " (deleted)"

struct rt_modules {
	struct rt_worker loader;
	pthread_mutex_t lock; /* never held across I/O */
	void *tree;
	TAILQ_HEAD(, rt_module) unused;
	unsigned unused_count;
	atomic_uint open_files;
	_Atomic uint64_t copied;
};

static int compare_modules(const void *left, const void *right)
{
	const struct rt_module *a = left, *b = right;
	int order = memcmp(&a->identity, &b->identity, sizeof(a->identity));

	return order ? order : strcmp(a->path, b->path);
}

static bool is_copy(const struct rt_module *module)
{
	return module->identity.origin == RT_PART_OF_FILE ||
	       module->identity.origin == RT_LOADED_IMAGE;
}

static void close_files(struct rt_module *module)
{
	module->modules->open_files -= (module->fd >= 0) + (module->root >= 0);
	if (module->fd >= 0)
		close(module->fd);
	if (module->root >= 0)
		close(module->root);
	module->fd = module->root = -1;
}

static void free_module(void *pointer)
{
	struct rt_module *module = pointer;

	if (is_copy(module))
		module->modules->copied -= module->identity.size;
	close_files(module);
	rt_symbol_sets_free(module->sets);
	free(module);
}

static struct rt_module_identity identify(const struct stat *status)
{
	return (struct rt_module_identity){ RT_PLAIN_FILE, status->st_dev, status->st_ino,
					    status->st_size, rt_nanoseconds(status->st_mtim) };
}

bool rt_module_is_unchanged(const struct rt_module *module, int fd)
{
	struct rt_module_identity now = { 0 };
	struct stat status;

	if (!fstat(fd, &status))
		now = identify(&status);
	return module->identity.origin > RT_PLAIN_FILE ||
	       !memcmp(&now, &module->identity, sizeof(now));
}

bool rt_module_has_build_id(const struct rt_module *module, uint64_t start)
{
	const struct rt_build_id *id = &module->summary.build_id;

	return id->size < sizeof(start) ? !start : !memcmp(id->bytes, &start, sizeof(start));
}

/* Every 64-bit process has the same vDSO, so ours serves. Its section headers come last. */
static int copy_vdso(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

	if (fd >= 0 && write(fd, header,
			     header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0) {
		close(fd);
		return -ENOENT;
	}
	return fd;
}

int rt_module_file(const struct rt_module *module)
{
	struct stat status;
	int fd = -1;

	if (module->fd >= 0)
		fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
	else if (module->identity.origin == RT_PLAIN_FILE)
		fd = rt_mapped_file_open(&module->region, &status);
	else if (module->identity.origin == RT_VDSO)
		fd = copy_vdso();
	if (fd >= 0 && !rt_module_is_unchanged(module, fd)) {
		close(fd);
		return -ESTALE;
	}
	return fd < 0 ? -ENOENT : fd;
}

static void load(struct rt_worker *loader, struct rt_module *module)
{
	(void)loader;
	rt_symbolizer_load(module);
	module->loaded = true;
}

bool rt_module_request(struct rt_module *module)
{
	if (module->loaded)
		return true;
	if (!atomic_exchange(&module->requested, true))
		module->requested = rt_worker_add(&module->modules->loader, module);
	return false;
}

/* Returns a reference to the module that equals @key. If there is none, it may @add that. */
static struct rt_module *look_up(struct rt_modules *modules, struct rt_module *key, bool add)
{
	struct rt_module **found, *module;

	pthread_mutex_lock(&modules->lock);
	found = add ? tsearch(key, &modules->tree, compare_modules)
		    : tfind(key, &modules->tree, compare_modules);
	module = found ? *found : NULL;
	if (module && !module->references++ && module != key) {
		TAILQ_REMOVE(&modules->unused, module, link);
		modules->unused_count--;
	}
	pthread_mutex_unlock(&modules->lock);
	return module;
}

/* What was just built is often overwritten soon, so its names cannot wait for a sample. */
static bool is_fresh(const struct rt_module_identity *identity)
{
	return identity->origin == RT_PLAIN_FILE && identity->size < FRESH_SIZE &&
	       rt_time(CLOCK_REALTIME) - identity->modified < FRESH_AGE;
}

static struct rt_module *add(struct rt_modules *modules, struct rt_module *fresh)
{
	int fd = rt_module_file(fresh);
	bool is_elf = fd >= 0 && rt_elf_summarize(fd, &fresh->summary);
	char magic[2];

	if (is_elf)
		rt_interpreter_recognize(fd, fresh->path, &fresh->runtime);
	fresh->is_pe = fd >= 0 && !is_elf && pread(fd, magic, 2, 0) == 2 && !memcmp(magic, "MZ", 2);
	if (fd >= 0)
		close(fd);
	if (is_copy(fresh) && (!is_elf || modules->copied > MAX_COPIED))
		return NULL;
	if (!is_elf && fresh->identity.origin <= RT_PLAIN_FILE) {
		if (!fresh->region.inode || rt_is_memory_path(fresh->path))
			fresh->kind = RT_FRAME_GENERATED;
		fresh->loaded = true;
	}
	/* A descriptor would keep a JIT's memory alive. */
	if (!is_elf || (modules->open_files > MAX_OPEN_FILES && !is_copy(fresh)))
		close_files(fresh);
	if (fresh->fd >= 0) {
		fresh->root = rt_foreign_root(fresh->region.tid);
		modules->open_files += fresh->root >= 0;
	}
	return look_up(modules, fresh, true);
}

/* Takes @fd over. */
static struct rt_module *get(struct rt_modules *modules, enum rt_frame_kind kind,
			     struct rt_module_identity identity, const struct rt_region *region,
			     int fd)
{
	const char *path = rt_region_is_anonymous(region) ? "[anon]" : region->path;
	size_t length = strlen(path), suffix = strlen(DELETED);
	struct rt_module *fresh = calloc(1, sizeof(*fresh) + length + 1), *module;

	if (!fresh) {
		if (fd >= 0)
			close(fd);
		return NULL;
	}
	if (length > suffix && !strcmp(path + length - suffix, DELETED))
		length -= suffix;
	*(char *)mempcpy(fresh->path, path, length) = '\0';
	fresh->identity = identity;
	fresh->kind = kind;
	fresh->modules = modules;
	fresh->fd = fd;
	fresh->region = *region;
	fresh->region.path = fresh->path;
	fresh->root = -1;
	modules->open_files += fd >= 0;
	modules->copied += is_copy(fresh) ? identity.size : 0;
	module = look_up(modules, fresh, false) ?: add(modules, fresh);
	if (module != fresh)
		free_module(fresh);
	else if (is_fresh(&identity))
		rt_module_request(module);
	return module;
}

struct rt_module *rt_module_of(struct rt_modules *modules, const struct rt_region *region)
{
	struct rt_module_identity identity = { .origin = RT_NO_FILE, .inode = region->inode };
	struct stat status;
	int fd = region->inode ? rt_mapped_file_open(region, &status) : -1;

	if (fd >= 0)
		identity = identify(&status);
	else if (!strcmp(region->path, "[vdso]") && region->start > UINT32_MAX)
		identity.origin = RT_VDSO;
	return get(modules, RT_FRAME_NATIVE, identity, region, fd);
}

struct rt_module *rt_module_of_copy(struct rt_modules *modules, const struct rt_region *region,
				    const struct rt_elf_copy *copy)
{
	struct rt_module_identity identity = { copy->loaded ? RT_LOADED_IMAGE : RT_PART_OF_FILE, 0,
					       region->inode, copy->size, copy->hash };

	return get(modules, RT_FRAME_NATIVE, identity, region, copy->fd);
}

struct rt_module *rt_module_of_kernel(struct rt_modules *modules)
{
	struct rt_module_identity identity = { .origin = RT_BUILT_IN,
					       .modified = rt_kernel_modules_version("/proc") };

	return get(modules, RT_FRAME_KERNEL, identity, &(struct rt_region){ .path = "vmlinux" },
		   -1);
}

struct rt_module *rt_module_of_markers(struct rt_modules *modules)
{
	return get(modules, RT_FRAME_MARKER, (struct rt_module_identity){ .origin = RT_BUILT_IN },
		   &(struct rt_region){ .path = "ringtrace" }, -1);
}

struct rt_module *rt_module_of_interpreter(struct rt_modules *modules,
					   const struct rt_interpreter *interpreter)
{
	return get(modules, RT_FRAME_INTERPRETED,
		   (struct rt_module_identity){ .origin = RT_BUILT_IN },
		   &(struct rt_region){ .path = interpreter->name }, -1);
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
	struct rt_modules *modules = module ? module->modules : NULL;
	struct rt_module *oldest = NULL;

	if (!module)
		return;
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

int rt_modules_open(struct rt_modules **out)
{
	struct rt_modules *modules = calloc(1, sizeof(*modules));
	int err;

	if (!modules)
		return -ENOMEM;
	modules->loader = (struct rt_worker){ .name = "ringtrace-names", load };
	TAILQ_INIT(&modules->unused);
	err = rt_worker_start(&modules->loader);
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
	rt_worker_close(&modules->loader);
	tdestroy(modules->tree, free_module);
	free(modules);
}
