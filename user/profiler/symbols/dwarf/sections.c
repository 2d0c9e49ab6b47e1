// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/sections.h"

#include <gelf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD, which glibc 2.36 lacks */
#define NAME_SIZE 24
#define WINDOW (128 << 10)

static const char names[RT_DEBUG_SECTIONS][NAME_SIZE] = {
	".debug_info",	   ".debug_abbrev",  ".debug_str",	".debug_str_offsets",
	".debug_addr",	   ".debug_ranges",  ".debug_rnglists", ".debug_line",
	".debug_line_str", ".debug_aranges", ".debug_cu_index",
};

static struct rt_debug_file *volatile files;
static size_t max_windows, windows; /* that are admitted */

/* RT_DEBUG_SECTIONS if we have no use for it. */
static size_t number_of(const char *name)
{
	size_t i = 0, length = strcspn(name + !!*name, ".") + 1;

	while (i < RT_DEBUG_SECTIONS &&
	       (strlen(names[i]) != length || strncmp(name, names[i], length) != 0 ||
		(name[length] && strcmp(name + length, ".dwo") != 0)))
		i++;
	return i;
}

static bool unpack(Elf *elf, struct rt_cursor *section)
{
	bool wide = gelf_getclass(elf) == ELFCLASS64;
	uint32_t type = rt_take_uint(section, wide ? 8 : 4);
	uLongf size = rt_take_uint(section, wide ? 8 : 4), made = size;
	uint8_t *bytes;

	rt_take(section, wide ? 8 : 4); /* its alignment */
	bytes = section->failed ? NULL : malloc(size);
	if (!bytes)
		return false;
	if (type == COMPRESSED_BY_ZSTD)
		made = ZSTD_decompress(bytes, size, section->at, rt_cursor_left(section));
	else if (uncompress(bytes, &made, section->at, rt_cursor_left(section)) != Z_OK)
		made = 0;
	if (made != size) {
		free(bytes);
		return false;
	}
	*section = rt_cursor(bytes, size);
	return true;
}

/* Of several with one name, the last counts: in a .dwo, those before it hold only types. */
static bool find_sections(struct rt_debug_file *file)
{
	GElf_Shdr header;
	size_t strings;

	for (size_t i = 0; i < RT_DEBUG_SECTIONS; i++)
		file->sections.of[i] = rt_cursor("", 0);
	if (elf_getshdrstrndx(file->elf, &strings))
		return false;
	for (Elf_Scn *at = NULL; (at = elf_nextscn(file->elf, at)) && gelf_getshdr(at, &header);) {
		size_t number = number_of(elf_strptr(file->elf, strings, header.sh_name) ?: "");
		struct rt_cursor section = rt_cursor_from(file->image, header.sh_offset);

		if (header.sh_flags & SHF_EXECINSTR)
			file->code_start = MIN(file->code_start, header.sh_addr);
		if (number == RT_DEBUG_SECTIONS || header.sh_type == SHT_NOBITS)
			continue;
		section = rt_take(&section, header.sh_size);
		if (section.failed ||
		    (header.sh_flags & SHF_COMPRESSED && !unpack(file->elf, &section)))
			return false;
		file->sections.of[number] = section;
	}
	return true;
}

struct rt_debug_file *rt_debug_file_map(int fd)
{
	struct rt_debug_file *file = fd < 0 ? NULL : calloc(1, sizeof(*file));
	off_t size = file ? lseek(fd, 0, SEEK_END) : 0;
	void *image =
		size > 0 ? mmap(NULL, size, max_windows ? PROT_NONE : PROT_READ, MAP_PRIVATE, fd, 0)
			 : MAP_FAILED;

	close(fd);
	if (image == MAP_FAILED) {
		free(file);
		return NULL;
	}
	*file = (struct rt_debug_file){ files, .image = rt_cursor(image, size),
					.code_start = UINT64_MAX };
	files = file;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	file->elf = elf_memory(image, size);
	return file;
}

struct rt_debug_file *rt_debug_file_open(int fd)
{
	struct rt_debug_file *file = rt_debug_file_map(fd);

	return file && find_sections(file) ? file : NULL;
}

void rt_debug_files_limit(size_t size)
{
	max_windows = size / WINDOW;
}

/* The kernel maps megabytes of the page cache at one fault, unless the access rights end sooner. */
bool rt_debug_files_admit(const void *address)
{
	const struct rt_debug_file *file = files;
	size_t start;

	while (file &&
	       (uintptr_t)address - (uintptr_t)file->image.at >= rt_cursor_left(&file->image))
		file = file->next;
	if (!file || !max_windows)
		return false;
	if (++windows > max_windows) {
		for (const struct rt_debug_file *each = files; each; each = each->next) {
			madvise((void *)each->image.at, rt_cursor_left(&each->image),
				MADV_DONTNEED);
			mprotect((void *)each->image.at, rt_cursor_left(&each->image), PROT_NONE);
		}
		windows = 1;
	}
	start = ((const uint8_t *)address - file->image.at) / WINDOW * WINDOW;
	return !mprotect((void *)(file->image.at + start),
			 MIN(WINDOW, rt_cursor_left(&file->image) - start), PROT_READ);
}

/* An ELF file of headers alone. Its offsets lead to the sections, wherever in memory those are. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + RT_DEBUG_SECTIONS];
	char names[RT_DEBUG_SECTIONS][NAME_SIZE];
};

Dwarf *rt_debug_sections_open(const struct rt_debug_sections *sections)
{
	struct headers *image = calloc(1, sizeof(*image));

	if (!image)
		return NULL;
	image->file = (Elf64_Ehdr){
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_shoff = offsetof(struct headers, sections),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = 2 + RT_DEBUG_SECTIONS,
		.e_shstrndx = 1,
	};
	memcpy(image->names, names, sizeof(names));
	image->sections[1] = (Elf64_Shdr){ .sh_name = NAME_SIZE - 1, /* an empty one */
					   .sh_type = SHT_STRTAB,
					   .sh_offset = offsetof(struct headers, names),
					   .sh_size = sizeof(names) };
	for (size_t i = 0; i < RT_DEBUG_SECTIONS; i++)
		image->sections[2 + i] = (Elf64_Shdr){
			.sh_name = i * NAME_SIZE,
			.sh_type = rt_cursor_left(&sections->of[i]) ? SHT_PROGBITS : SHT_NOBITS,
			.sh_offset = (uintptr_t)sections->of[i].at - (uintptr_t)image,
			.sh_size = rt_cursor_left(&sections->of[i]),
		};
	// NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it stays as long as the files do
	return dwarf_begin_elf(elf_memory((char *)image, SIZE_MAX), DWARF_C_READ, NULL);
}
