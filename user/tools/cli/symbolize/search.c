// SPDX-License-Identifier: MIT
#include "user/tools/cli/symbolize/search.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "user/base/strings.h"
#include "user/tools/cli/cli.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

struct quest {
	struct cli_search *search;
	const char *build_id;
	const struct cli_module *module; /* NULL for a file of dwz's, which has no code */
	struct cli_found_file *binary, *debug;
};

static void close_file(struct cli_found_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

static void replace(struct cli_found_file *best, const struct cli_found_file *file)
{
	close_file(best);
	*best = *file;
	best->fd = fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
}

/* A linker can be told to give two programs one id, so the addresses must fit too. */
static bool fits(const struct cli_module *module, const struct rt_elf_facts *facts)
{
	if (facts->has_code && facts->bias != module->bias)
		return false;
	return *module->offsets.items + module->bias >= facts->code_start &&
	       *module->offsets.items + module->bias < facts->code_end;
}

static int worth(const struct cli_found_file *file)
{
	return file->fd < 0 ? 0 : 2 * file->facts.has_dwarf + file->facts.has_symbols;
}

/* Keeps @file where it is the best so far, and closes it. */
static void consider(const struct quest *quest, struct cli_found_file *file)
{
	if (file->fd >= 0 && !strcmp(file->facts.build_id, quest->build_id) &&
	    (!quest->module || !*quest->build_id || fits(quest->module, &file->facts))) {
		if (quest->binary && quest->binary->fd < 0 && file->facts.has_code)
			replace(quest->binary, file);
		/* What dwz has moved may be only strings. */
		if (worth(file) > worth(quest->debug) || (!quest->module && quest->debug->fd < 0))
			replace(quest->debug, file);
	}
	close_file(file);
}

static void try_path(const struct quest *quest, const char *path)
{
	struct cli_found_file file;

	snprintf(file.path, sizeof(file.path), "%s", path);
	file.fd = quest->search->elf->open(path, &file.facts);
	consider(quest, &file);
}

static bool is_done(const struct quest *quest)
{
	return quest->debug->fd >= 0 && (!quest->module || quest->debug->facts.has_dwarf);
}

static void try_by_id(const struct quest *quest, const char *folder)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/.build-id/%.2s/%s.debug", folder, quest->build_id,
		 quest->build_id + strnlen(quest->build_id, 2));
	if (!is_done(quest))
		try_path(quest, path);
}

static void index_file(struct cli_search *search, const char *path)
{
	struct rt_elf_facts facts;
	int fd = search->elf->open(path, &facts);

	if (fd < 0)
		return;
	close(fd);
	rt_put(cli_allocated(rt_map_put(&search->paths, facts.build_id, strlen(facts.build_id))),
	       path, strlen(path) + 1);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void index_folders(struct cli_search *search)
{
	FTS *walk =
		cli_allocated(fts_open(search->folders.items, FTS_LOGICAL | FTS_NOCHDIR, by_name));

	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info == FTS_F)
			index_file(search, entry->fts_path);
		else if (entry->fts_info == FTS_DNR)
			cli_warn("%s: %s; it is left out", entry->fts_path,
				 strerror(entry->fts_errno));
	}
	fts_close(walk);
	search->indexed = true;
}

/* Of several files with the id, one that is called like the module comes first. */
static void try_indexed(const struct quest *quest)
{
	const char *name = quest->module ? basename(quest->module->path) : "";
	struct cli_search *search = quest->search;
	const struct rt_buffer *paths;

	if (!search->indexed)
		index_folders(search);
	paths = rt_map_find(&search->paths, quest->build_id, strlen(quest->build_id));
	for (int alike = 1; paths && alike >= 0; alike--) {
		for (const char *at = (char *)paths->data;
		     at < (char *)paths->data + paths->size;) {
			const char *path = rt_next_string(&at);

			if (alike == !strncmp(basename(path), name, strlen(name)))
				try_path(quest, path);
		}
	}
}

static void try_linked(const struct quest *quest)
{
	struct cli_found_file file;

	if (!quest->binary || quest->binary->fd < 0 || is_done(quest))
		return;
	snprintf(file.path, sizeof(file.path), "%s", quest->binary->path);
	file.fd = quest->search->elf->open_linked(quest->binary->fd, file.path, &file.facts);
	consider(quest, &file);
}

/* It is loaded only now, as it brings a second libcurl, which would slow every command's start. */
static bool go_online(struct cli_search *search)
{
	void *library;

	if (search->client || search->offline)
		return search->client;
	search->offline = true;
	if (!*(getenv(DEBUGINFOD_URLS_ENV_VAR) ?: ""))
		return false;
	library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);
	if (!library) {
		cli_warn("cannot ask " DEBUGINFOD_URLS_ENV_VAR ": %s; install libdebuginfod",
			 dlerror());
		return false;
	}
	search->download = dlsym(library, "debuginfod_find_debuginfo");
	search->end = dlsym(library, "debuginfod_end");
	search->client =
		cli_allocated(((typeof(&debuginfod_begin))dlsym(library, "debuginfod_begin"))());
	search->offline = false;
	return true;
}

static void try_servers(const struct quest *quest)
{
	struct cli_search *search = quest->search;
	char *path = NULL;
	int fd;

	if (is_done(quest) || !go_online(search))
		return;
	fd = search->download(search->client, (const unsigned char *)quest->build_id, 0, &path);
	if (fd >= 0) {
		close(fd);
		try_path(quest, path);
	} else if (fd != -ENOENT) {
		cli_warn("cannot get build id %s from " DEBUGINFOD_URLS_ENV_VAR ": %s",
			 quest->build_id, strerror(-fd));
	}
	free(path);
}

static void seek(const struct quest *quest)
{
	char **folders = quest->search->folders.items;

	for (char **folder = folders; *folder; folder++)
		try_by_id(quest, *folder);
	if (*folders && !is_done(quest))
		try_indexed(quest);
	if (quest->module)
		try_path(quest, quest->module->path);
	try_by_id(quest, SYSTEM_FOLDER);
	try_linked(quest);
	try_servers(quest);
}

/* No copy keeps the time of the last change. */
static void try_unchanged(const struct quest *quest)
{
	struct stat file;

	if (stat(quest->module->path, &file) ||
	    rt_nanoseconds(file.st_ctim) > quest->search->recorded)
		return;
	try_path(quest, quest->module->path);
	try_linked(quest);
}

/* It becomes part of a path and of a URL, and comes from the trace. */
static bool is_build_id(const char *text)
{
	return *text && strlen(text) < RT_ID_TEXT_SIZE && !text[strspn(text, "0123456789abcdef")];
}

static bool has_package(const char *path)
{
	char package[PATH_MAX + sizeof(".dwp")];

	snprintf(package, sizeof(package), "%s.dwp", path);
	return !access(package, R_OK);
}

/* The resolver works in another folder. */
static bool make_absolute(char path[PATH_MAX], const char *start, const char *name)
{
	char here[PATH_MAX] = "";

	return (*start == '/' || getcwd(here, sizeof(here))) &&
	       snprintf(path, PATH_MAX, "%s%s%s%s%s", here, *here ? "/" : "", start,
			*name ? "/" : "", name) < PATH_MAX;
}

/* A .dwp has no build id, so it is found by the module's name. */
static void place_split_files(const struct cli_search *search, const struct cli_module *module,
			      struct cli_found *found)
{
	const struct cli_found_file *best = cli_found_best(found);
	char path[PATH_MAX];

	if (!make_absolute(found->near, best->fd >= 0 ? best->path : module->path, ""))
		*found->near = '\0';
	for (char **folder = search->folders.items; *folder && !has_package(found->near); folder++)
		if (make_absolute(path, *folder, basename(module->path)) && has_package(path))
			memcpy(found->near, path, sizeof(path));
}

void cli_search_files(struct cli_search *search, const struct cli_module *module,
		      struct cli_found *found)
{
	found->binary.fd = found->debug.fd = found->shared.fd = -1;
	if (is_build_id(module->build_id))
		seek(&(struct quest){ search, module->build_id, module, &found->binary,
				      &found->debug });
	else if (!*module->build_id)
		try_unchanged(&(struct quest){ search, "", module, &found->binary, &found->debug });
	if (found->debug.fd >= 0 && *found->debug.facts.shared_id)
		seek(&(struct quest){ search, found->debug.facts.shared_id,
				      .debug = &found->shared });
	place_split_files(search, module, found);
}

void cli_found_close(struct cli_found *found)
{
	close_file(&found->binary);
	close_file(&found->debug);
	close_file(&found->shared);
}

void cli_search_free(struct cli_search *search)
{
	if (search->client)
		search->end(search->client);
	rt_map_each(paths, &search->paths)
		rt_buffer_free(paths);
	rt_dict_free(&search->paths.dict);
	rt_vector_free(&search->folders);
}
