/* SPDX-License-Identifier: MIT */
/*
 * The sections of a debug file that lines need, mapped or unpacked. libdw is given only these: by
 * itself it would unpack all the others too, open whatever paths the file names, and, as of 0.188,
 * refuse zstd and .dwp files.
 */
#pragma once

#include <elfutils/libdw.h>

#include "user/base/cursor.h"

enum rt_debug_section {
	RT_DEBUG_INFO,
	RT_DEBUG_ABBREV,
	RT_DEBUG_STR,
	RT_DEBUG_STR_OFFSETS,
	RT_DEBUG_ADDR,
	RT_DEBUG_RANGES,
	RT_DEBUG_RNGLISTS,
	RT_DEBUG_LINE,
	RT_DEBUG_LINE_STR,
	RT_DEBUG_ARANGES,
	RT_DEBUG_CU_INDEX,
	RT_DEBUG_SECTIONS,
};

struct rt_debug_sections {
	struct rt_cursor of[RT_DEBUG_SECTIONS]; /* empty where there is none */
};

/* It stays for the life of the process. */
struct rt_debug_file {
	struct rt_debug_file *next;
	Elf *elf;
	struct rt_cursor image;
	struct rt_debug_sections sections;
	uint64_t code_start; /* what lies below was discarded by the linker */
};

/* Closes @fd, which may be negative. NULL if it is no ELF file, or a section is damaged. */
struct rt_debug_file *rt_debug_file_open(int fd);
/* Likewise, but it looks for no sections. */
struct rt_debug_file *rt_debug_file_map(int fd);
/*
 * Keeps the pages of the files that are opened from now on within @size. They are mapped without
 * access, and the caller's handler of SIGSEGV must admit them. False if @address is not theirs.
 */
void rt_debug_files_limit(size_t size);
bool rt_debug_files_admit(const void *address);

/* NULL if libdw refuses them. */
Dwarf *rt_debug_sections_open(const struct rt_debug_sections *sections);

/* What is left of @section from @offset on. */
static inline struct rt_cursor rt_cursor_from(struct rt_cursor section, uint64_t offset)
{
	rt_take(&section, offset);
	return section;
}

/* Takes a unit that begins with its length. Sets the @width of its offsets: 4 or 8. */
static inline struct rt_cursor rt_take_unit(struct rt_cursor *in, unsigned *width)
{
	uint64_t length = rt_take_uint(in, 4);

	*width = length == UINT32_MAX ? 8 : 4;
	return rt_take(in, *width == 8 ? rt_take_uint(in, 8) : length);
}

/* "" if it has no end. */
static inline const char *rt_take_terminated(struct rt_cursor *in)
{
	const char *text = (const char *)in->at;

	rt_take(in, (rt_cursor_left(in) ? strnlen(text, rt_cursor_left(in)) : 0) + 1);
	return in->failed ? "" : text;
}
