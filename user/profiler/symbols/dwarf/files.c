// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/files.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/symbols/dwarf/functions.h"
#include "user/profiler/symbols/elf_file.h"

/* dwarf_ranges() takes 0 and 1 for no offsets, so a split unit's lists get this much before them.
 */
#define RANGES_LEAD 16

/* Under the process's root, and then under ours. */
static __attribute__((format(printf, 2, 3))) struct rt_debug_file *
try_path(const struct rt_dwarf_files *files, const char *format, ...)
{
	char path[PATH_MAX];
	struct stat status;
	va_list arguments;
	int fd;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	fd = rt_file_open(files->root, path, 0, &status);
	return rt_debug_file_open(fd < 0 && files->root >= 0 ? rt_file_open(-1, path, 0, &status)
							     : fd);
}

static int folder_length(const char *path)
{
	return (int)(basename(path) - path);
}

static struct rt_debug_file *if_identified(struct rt_debug_file *file, struct rt_cursor id)
{
	const void *bytes;

	return file && dwelf_elf_gnu_build_id(file->elf, &bytes) == (ssize_t)rt_cursor_left(&id) &&
			       !memcmp(bytes, id.at, rt_cursor_left(&id))
		       ? file
		       : NULL;
}

/* @link has a path, which may start from the debug file at @own, and then a build id. */
static struct rt_debug_file *find_shared(const struct rt_dwarf_files *files, struct rt_cursor link,
					 const char *own)
{
	const char *name = rt_take_terminated(&link);
	struct rt_build_id id = { .size = MIN(rt_cursor_left(&link), RT_MAX_BUILD_ID) };
	char text[RT_BUILD_ID_TEXT] = "";

	memcpy(id.bytes, link.at, id.size);
	rt_build_id_text(&id, text);
	return if_identified(
		       try_path(files, "%.*s%s", *name == '/' ? 0 : folder_length(own), own, name),
		       link)
		       ?: if_identified(try_path(files, "/usr/lib/debug/.build-id/%.2s/%s.debug",
						 text, text + 2),
					link);
}

/* Without the part that dwz has moved, inlined functions would have no names. */
static int add_shared(const struct rt_dwarf_files *files, int given, const char *own)
{
	GElf_Shdr header;
	Elf_Data *link = rt_elf_section(files->main->elf, ".gnu_debugaltlink", &header);
	struct rt_debug_sections sections;
	struct rt_debug_file *shared;
	Dwarf *dwarf;

	if (!link)
		return 0;
	shared = given >= 0 ? rt_debug_file_open(dup(given))
			    : find_shared(files, rt_cursor(link->d_buf, link->d_size), own);
	if (!shared)
		return -ENOENT;
	/* It may hold only strings, which libdw refuses. */
	sections = shared->sections;
	sections.of[RT_DEBUG_LINE] = sections.of[RT_DEBUG_STR];
	dwarf = rt_debug_sections_open(&sections);
	dwarf_setalt(files->dwarf, dwarf);
	return dwarf ? 0 : -EBADMSG;
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return rt_elf_find_section(elf, ".debug_info", &header) && header.sh_type != SHT_NOBITS;
}

static int copy_if_dwarf(int fd)
{
	Elf *elf = fd < 0 ? NULL : rt_elf_begin(fd);
	int copy = elf && has_dwarf(elf) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;

	elf_end(elf);
	return copy;
}

int rt_dwarf_find(int fd, int root, const char *path)
{
	int found = copy_if_dwarf(fd), debug;
	Elf *elf = found < 0 && fd >= 0 ? rt_elf_begin(fd) : NULL;

	if (!elf)
		return found;
	debug = rt_elf_open_debug(elf, root, path);
	elf_end(elf);
	found = copy_if_dwarf(debug);
	if (debug >= 0)
		close(debug);
	return found;
}

int rt_dwarf_files_open(struct rt_dwarf_files *files, const struct rt_debug_files *given)
{
	int fd = given->debug >= 0 ? dup(given->debug)
				   : rt_dwarf_find(given->elf, given->root, given->path);
	char link[32], own[PATH_MAX] = "";

	if (fd < 0)
		return -ENODATA;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (readlink(link, own, sizeof(own) - 1) < 0)
		*own = '\0';
	files->root = given->root;
	snprintf(files->path, sizeof(files->path), "%s", given->path);
	files->main = rt_debug_file_open(fd);
	if (files->main && !rt_cursor_left(&files->main->sections.of[RT_DEBUG_INFO]))
		return -ENODATA;
	files->dwarf = files->main ? rt_debug_sections_open(&files->main->sections) : NULL;
	if (!files->dwarf)
		return -EBADMSG;
	files->package = try_path(files, "%s.dwp", files->path) ?: try_path(files, "%s.dwp", own);
	return add_shared(files, given->shared, own);
}

/* The unit's row in a package's index, from 1; or 0. */
static uint32_t row_of(struct rt_cursor *index, uint64_t slots, uint64_t id)
{
	struct rt_cursor ids = rt_take(index, 8 * slots), rows = rt_take(index, 4 * slots);

	while (rt_cursor_left(&ids)) {
		uint32_t row = rt_take_uint(&rows, 4);

		if (rt_take_uint(&ids, 8) == id && row)
			return row;
	}
	return 0;
}

/* Narrows a package's sections to the parts of one unit. The index is of version 2 or 5. */
static bool select_unit(struct rt_debug_sections *sections, uint64_t id)
{
	struct rt_cursor index = sections->of[RT_DEBUG_CU_INDEX], kinds, offsets, sizes;
	uint64_t version = rt_take_uint(&index, 4), width = 4 * rt_take_uint(&index, 4);
	uint64_t units = rt_take_uint(&index, 4), row = row_of(&index, rt_take_uint(&index, 4), id);

	kinds = rt_take(&index, width);
	offsets = rt_cursor_from(index, (row - 1) * width);
	sizes = rt_cursor_from(offsets, units * width);
	while (row && rt_cursor_left(&kinds)) {
		uint32_t kind = rt_take_uint(&kinds, 4), offset = rt_take_uint(&offsets, 4);
		uint32_t size = rt_take_uint(&sizes, 4);
		int number = kind == DW_SECT_INFO			? RT_DEBUG_INFO
			     : kind == DW_SECT_ABBREV			? RT_DEBUG_ABBREV
			     : kind == DW_SECT_STR_OFFSETS		? RT_DEBUG_STR_OFFSETS
			     : kind == DW_SECT_RNGLISTS && version == 5 ? RT_DEBUG_RNGLISTS
									: -1;

		if (number < 0)
			continue;
		rt_take(&sections->of[number], offset);
		sections->of[number] = rt_take(&sections->of[number], size);
	}
	return row && !sizes.failed;
}

static uint64_t id_of(Dwarf_CU *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

/* The addresses, and in DWARF 4 the ranges, stay in the binary. */
static bool open_split(const struct rt_dwarf_files *files, Dwarf_Die *skeleton,
		       const struct rt_debug_file *file, struct rt_dwarf_tree *tree)
{
	const struct rt_cursor *main = files->main->sections.of;
	struct rt_debug_sections sections;
	struct rt_cursor *ranges = &sections.of[RT_DEBUG_RANGES];
	Dwarf_CU *unit = NULL;
	Dwarf_Die root;
	Dwarf *dwarf;

	if (!file)
		return false;
	sections = file->sections;
	if (file == files->package && !select_unit(&sections, id_of(skeleton->cu)))
		return false;
	sections.of[RT_DEBUG_ADDR] =
		rt_cursor_from(main[RT_DEBUG_ADDR],
			       rt_die_number(skeleton, DW_AT_addr_base,
					     rt_die_number(skeleton, DW_AT_GNU_addr_base, 0)));
	*ranges = rt_cursor_from(main[RT_DEBUG_RANGES],
				 rt_die_number(skeleton, DW_AT_GNU_ranges_base, 0));
	if (rt_cursor_left(ranges))
		ranges->at -= RANGES_LEAD;
	dwarf = rt_debug_sections_open(&sections);
	while (!dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL)) {
		if (id_of(unit) != id_of(skeleton->cu))
			continue;
		*tree = (struct rt_dwarf_tree){ root, true, 0, sections.of[RT_DEBUG_RNGLISTS] };
		dwarf_lowpc(skeleton, &tree->base);
		return true;
	}
	return false;
}

struct rt_dwarf_tree rt_dwarf_tree_of(const struct rt_dwarf_files *files, Dwarf_Die *unit)
{
	const char *name =
		rt_die_string(unit, DW_AT_dwo_name) ?: rt_die_string(unit, DW_AT_GNU_dwo_name);
	const char *folder = name && *name != '/' ? rt_die_string(unit, DW_AT_comp_dir) : NULL;
	int near = folder_length(files->path);
	struct rt_dwarf_tree tree = { .root = *unit };

	if (name && !open_split(files, unit, files->package, &tree) &&
	    !open_split(files, unit, try_path(files, "%s/%s", folder ?: "", name), &tree) &&
	    !open_split(files, unit, try_path(files, "%.*s%s", near, files->path, name), &tree))
		open_split(files, unit,
			   try_path(files, "%.*s%s", near, files->path, basename(name)), &tree);
	return tree;
}

/* Where a DIE of a split unit has its list of ranges, or 0 if it has none. */
static ptrdiff_t find_list(const struct rt_dwarf_tree *tree, Dwarf_Die *die)
{
	struct rt_cursor lists = tree->rnglists, offsets;
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	unsigned width;

	if (dwarf_formudata(dwarf_attr(die, DW_AT_ranges, &attribute), &number))
		return 0;
	if (attribute.form != DW_FORM_rnglistx)
		return (ptrdiff_t)number + (rt_cursor_left(&lists) ? 0 : RANGES_LEAD);
	lists = rt_cursor_from(rt_take_unit(&lists, &width),
			       8); /* past its version, sizes and count */
	offsets = rt_cursor_from(lists, number * width);
	return (ptrdiff_t)(rt_take_uint(&offsets, width) + (lists.at - tree->rnglists.at));
}

ptrdiff_t rt_dwarf_ranges(const struct rt_dwarf_tree *tree, Dwarf_Die *die, ptrdiff_t next,
			  uint64_t *base, uint64_t *start, uint64_t *end)
{
	if (!next && tree->split) {
		next = find_list(tree, die);
		*base = tree->base;
	}
	return dwarf_ranges(die, next, base, start, end);
}
