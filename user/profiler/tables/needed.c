// SPDX-License-Identifier: MIT
#include "user/profiler/tables/needed.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/strview.h"
#include "user/base/system.h"
#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/symbols/elf_tables.h"
#include "user/profiler/tables/elf_rows.h"

#define MAX_FILES 256
#define MAX_CACHE (4 << 20)
#define WRAPPERS "chrt,env,ionice,nice,nohup,numactl,setsid,stdbuf,taskset,time,timeout"
#define ORIGIN "$ORIGIN"
#define BRACED_ORIGIN "${ORIGIN}"

struct search {
	struct rt_dict found; /* real paths, with their terminators */
	char *cache;	      /* the loader's, in which the paths lie as plain strings */
	ssize_t cache_size;
	char origin[PATH_MAX]; /* the folder of the file that is being read */
};

static int open_file(const char *path)
{
	return rt_file_open(-1, path, 0, &(struct stat){ 0 });
}

static bool is_foreign(int fd)
{
	Elf64_Ehdr header = { 0 };

	return pread(fd, &header, sizeof(header), 0) < 0 ||
	       (!memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_machine != RT_ELF_MACHINE);
}

static bool add_file(struct search *search, const char *path)
{
	char real[PATH_MAX];
	int fd = open_file(path);
	bool fits = fd >= 0 && !is_foreign(fd) && realpath(path, real);

	if (fd >= 0)
		close(fd);
	if (fits && search->found.count < MAX_FILES)
		rt_dict_intern(&search->found, real, strlen(real) + 1);
	return fits;
}

static size_t prefix(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? 0 : strlen(start);
}

/* @folders has colons between them, or is NULL. */
static bool add_from(struct search *search, const char *folders, const char *name)
{
	if (strchr(name, '/'))
		return add_file(search, name);
	for (const char *at = folders, *end; at && *at; at = *end ? end + 1 : end) {
		size_t origin = prefix(at, ORIGIN) ?: prefix(at, BRACED_ORIGIN);
		char path[2 * PATH_MAX];

		end = strchrnul(at, ':');
		snprintf(path, sizeof(path), "%s%.*s/%s", origin ? search->origin : "",
			 (int)(end - at - origin), at + origin, name);
		if (add_file(search, path))
			return true;
	}
	return false;
}

static bool add_from_cache(struct search *search, const char *name)
{
	const char *all = search->cache, *end = all + search->cache_size;

	for (const char *at = all; (at = memmem(at, end - at, name, strlen(name) + 1)); at++) {
		const char *before = memrchr(all, '\0', at - all);

		if (before && at[-1] == '/' && add_file(search, before + 1))
			return true;
	}
	return false;
}

static void add_library(struct search *search, const char *name, const char *run_path)
{
	if (!add_from(search, getenv("LD_LIBRARY_PATH"), name) &&
	    !add_from(search, run_path, name) &&
	    !(search->cache_size > 0 && add_from_cache(search, name)))
		add_from(search, "/lib64:/usr/lib64:/lib:/usr/lib", name);
}

/* libc needs the dynamic loader, so that is found like any library. */
static void read_elf(struct search *search, int fd)
{
	Elf *elf = rt_elf_begin(fd);
	Elf_Data *dynamic = rt_elf_dynamic(elf);
	struct rt_elf_table table = rt_elf_dynsym(elf);
	uint64_t run_path = rt_elf_dynamic_value(dynamic, DT_RUNPATH)
				    ?: rt_elf_dynamic_value(dynamic, DT_RPATH);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(dynamic, i, &entry); i++)
		if (entry.d_tag == DT_NEEDED)
			add_library(search, rt_elf_table_name(&table, entry.d_un.d_val),
				    rt_elf_table_name(&table, run_path));
	elf_end(elf);
}

/* A wrapper's options and their values are told from its program by naming no file. */
static void add_command(struct search *search, char *const *words)
{
	const char *folders = getenv("PATH") ?: "/bin:/usr/bin";

	for (char *const *word = words; *word; word++)
		if ((add_from(search, folders, *word) || word == words) &&
		    !rt_strview_in(rt_strview(basename(*word)), WRAPPERS))
			return;
}

static bool read_script(struct search *search, int fd)
{
	char line[256] = "", *words[3] = { 0 }, *rest;

	if (pread(fd, line, sizeof(line) - 1, 0) < 0 || !prefix(line, "#!"))
		return false;
	*strchrnul(line, '\n') = '\0';
	words[0] = strtok_r(line + 2, " \t", &rest);
	words[1] = strtok_r(NULL, " \t", &rest);
	add_command(search, words);
	return true;
}

struct rt_dict rt_needed_files(char *const *command)
{
	struct search search = { .cache = malloc(MAX_CACHE) };

	if (search.cache)
		search.cache_size = rt_read_file("/etc/ld.so.cache", search.cache, MAX_CACHE);
	add_command(&search, command);
	for (uint32_t i = 0; i < search.found.count; i++) {
		const char *path = rt_dict_key(&search.found, i, NULL);
		int fd = open_file(path);

		snprintf(search.origin, sizeof(search.origin), "%.*s",
			 (int)(strrchr(path, '/') - path), path);
		if (fd < 0)
			continue;
		if (!read_script(&search, fd))
			read_elf(&search, fd);
		close(fd);
	}
	free(search.cache);
	return search.found;
}

static void add_module(rt_module_list *list, struct rt_module *module)
{
	if (module && !rt_push(list, module))
		rt_module_release(module);
}

rt_module_list rt_needed_modules(struct rt_modules *modules, char *const *command)
{
	struct rt_dict paths = rt_needed_files(command);
	struct rt_region region = { .start = UINT64_MAX, .tid = getpid(), .path = RT_VDSO_PATH };
	rt_module_list list = { 0 };
	struct stat status;

	add_module(&list, rt_module_of(modules, &region));
	for (uint32_t i = 0; i < paths.count; i++) {
		region.path = rt_dict_key(&paths, i, NULL);
		if (stat(region.path, &status))
			continue;
		region.device = status.st_dev;
		region.inode = status.st_ino;
		region.time = rt_now();
		add_module(&list, rt_module_of(modules, &region));
	}
	rt_dict_free(&paths);
	return list;
}
