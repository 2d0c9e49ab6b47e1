// SPDX-License-Identifier: MIT
/* Function names from .symtab and .dynsym. */
#include <gelf.h>

#include "user/profiler/symbols.h"

#define MAX_SEGMENTS 16

/* The executable ones, which place an address in the file. */
struct segments {
	GElf_Phdr headers[MAX_SEGMENTS];
	size_t count;
};

static void find_segments(Elf *elf, struct segments *segments)
{
	GElf_Phdr header;

	for (int i = 0; segments->count < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			segments->headers[segments->count++] = header;
}

static void add_function(struct rt_symbols *symbols, const struct segments *segments,
			 const GElf_Sym *symbol, const char *name)
{
	for (size_t i = 0; i < segments->count; i++) {
		const GElf_Phdr *segment = &segments->headers[i];
		uint64_t into = symbol->st_value - segment->p_vaddr;

		if (into < segment->p_filesz)
			rt_symbols_add(symbols, segment->p_offset + into, symbol->st_size, name);
	}
}

static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_size;
}

static void add_section(struct rt_symbols *symbols, Elf *elf, Elf_Scn *section,
			const struct segments *segments)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) ||
	    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
		return;
	data = elf_getdata(section, NULL);
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);

		if (name && *name && is_function(&symbol))
			add_function(symbols, segments, &symbol, name);
	}
}

static void add_and_end(struct rt_symbols *symbols, Elf *elf)
{
	struct segments segments = { 0 };

	if (!elf)
		return;
	find_segments(elf, &segments);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		add_section(symbols, elf, section, &segments);
	elf_end(elf);
}

void rt_symbols_add_elf(struct rt_symbols *symbols, int fd)
{
	elf_version(EV_CURRENT);
	/* Read, not mapped: a file that is cut meanwhile must not raise SIGBUS. */
	add_and_end(symbols, elf_begin(fd, ELF_C_READ, NULL));
}
