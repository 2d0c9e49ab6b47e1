/* SPDX-License-Identifier: MIT */
/*
 * What identifies an ELF file, and the files that hold the symbols which were stripped from it.
 * As in libelf, a NULL file, section or data counts as an empty one.
 */
#pragma once

#include <gelf.h>

#include "user/base/buffer.h"

#ifdef __aarch64__
#define RT_ELF_MACHINE EM_AARCH64
#else
#define RT_ELF_MACHINE EM_X86_64
#endif

#define RT_MAX_BUILD_ID 32
#define RT_BUILD_ID_TEXT (2 * RT_MAX_BUILD_ID + 1)

/* The bytes past @size are zeros, so the whole can serve as a key. */
struct rt_build_id {
	uint8_t size; /* 0 if there is none */
	uint8_t bytes[RT_MAX_BUILD_ID];
};

struct rt_elf_summary {
	struct rt_build_id build_id;
	uint64_t code_address, code_offset; /* of the first executable segment */
	uint64_t code_end; /* in the file, of the last; 0 if it has none, or is not ELF */
};

/* Reads, and does not map: a file that is cut meanwhile must not raise SIGBUS. NULL if not ELF. */
Elf *rt_elf_begin(int fd);
/* False if it is not ELF with code. The whole of @summary can serve as a key. */
bool rt_elf_summarize(int fd, struct rt_elf_summary *summary);
const char *rt_build_id_text(const struct rt_build_id *id, char text[RT_BUILD_ID_TEXT]);
/* The first program header of @type. */
bool rt_elf_segment(Elf *elf, GElf_Word type, GElf_Phdr *header);
/* How many of the @size bytes at @address one segment has in the file, and at which @offset. */
uint64_t rt_elf_place(Elf *elf, uint64_t address, uint64_t size, uint64_t *offset);
/* Those bytes, or NULL if there are none. */
Elf_Data *rt_elf_read(Elf *elf, uint64_t address, uint64_t size, Elf_Type type);
Elf_Scn *rt_elf_find_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Headers whose names are gone or damaged are as good as none. */
static inline bool rt_elf_has_sections(Elf *elf)
{
	return rt_elf_find_section(elf, ".text", &(GElf_Shdr){ 0 });
}

/* NULL if there is none, or it has no bytes in the file. */
Elf_Data *rt_elf_section(Elf *elf, const char *name, GElf_Shdr *header);

/* A descriptor of the debug file of @elf, which is at @path; or -ENOENT. @root may be -1. */
int rt_elf_open_debug(Elf *elf, int root, const char *path);
/* Likewise, of one that has a section of that name. */
int rt_elf_open_debug_with(Elf *elf, int root, const char *path, const char *section);
/* Adds the bytes of a section, which may be compressed, to @bytes. False past @limit. */
bool rt_elf_unpack(Elf *elf, const char *section, size_t limit, struct rt_buffer *bytes);
/* Unpacks MiniDebugInfo, an ELF file in a section, into @image. */
bool rt_elf_unpack_debug(Elf *elf, struct rt_buffer *image);
