// SPDX-License-Identifier: MIT
/* Function names from an ELF file's symbol tables, from its debug file's, and for its PLT. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "user/profiler/elf_file.h"
#include "user/profiler/symbols.h"

#define MAX_SEGMENTS 16
#define MAX_STUB_NAME 1024

/* The executable segments place an address in the file. A debug file's do not. */
struct target {
	struct rt_symbols *symbols;
	GElf_Phdr segments[MAX_SEGMENTS];
	size_t count;
};

static void find_segments(Elf *elf, struct target *target)
{
	GElf_Phdr header;

	for (int i = 0; target->count < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			target->segments[target->count++] = header;
}

static void add_function(const struct target *target, uint64_t address, uint64_t size,
			 const char *name)
{
	for (size_t i = 0; i < target->count; i++) {
		const GElf_Phdr *segment = &target->segments[i];
		uint64_t into = address - segment->p_vaddr;

		if (into < segment->p_filesz) {
			rt_symbols_add(target->symbols, segment->p_offset + into, size, name);
			return;
		}
	}
}

static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_size;
}

/* A .symtab has the version in the name: memcpy@@GLIBC_2.14. */
static void add_symbol(const struct target *target, const GElf_Sym *symbol, const char *name)
{
	const char *version = strchr(name, '@');
	char bare[MAX_STUB_NAME];

	if (version)
		snprintf(bare, sizeof(bare), "%.*s", (int)(version - name), name);
	if (*name && version != name)
		add_function(target, symbol->st_value, symbol->st_size, version ? bare : name);
}

/* Returns whether it has a table of @type. */
static bool add_table(const struct target *target, Elf *elf, GElf_Word type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	Elf_Data *data;

	do
		section = elf_nextscn(elf, section);
	while (section && (!gelf_getshdr(section, &header) || header.sh_type != type));
	data = section ? elf_getdata(section, NULL) : NULL;
	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
		if (is_function(&symbol))
			add_symbol(target, &symbol,
				   elf_strptr(elf, header.sh_link, symbol.st_name) ?: "");
	return data;
}

static bool add_debug_file(const struct target *target, Elf *elf, int root, const char *path)
{
	int fd = rt_elf_open_debug(elf, root, path);
	Elf *debug;
	bool found;

	if (fd < 0)
		return false;
	debug = rt_elf_begin(fd);
	found = debug && add_table(target, debug, SHT_SYMTAB);
	elf_end(debug);
	close(fd);
	return found;
}

static void add_mini_debug(const struct target *target, Elf *elf)
{
	struct nt_buffer image = { 0 };
	Elf *debug = NULL;

	if (rt_elf_unpack_debug(elf, &image))
		debug = elf_memory((char *)image.data, image.size);
	if (debug)
		add_table(target, debug, SHT_SYMTAB);
	elf_end(debug);
	nt_buffer_free(&image);
}

/* The slots of the GOT that stubs jump through, as symbols named for their stubs. */
static void find_slots(Elf *elf, struct rt_symbols *slots)
{
	GElf_Shdr header;
	Elf_Data *relocations = rt_elf_section(elf, ".rela.plt", &header);
	Elf_Data *table = rt_elf_section(elf, ".dynsym", &header);
	GElf_Rela slot;
	GElf_Sym symbol;

	for (int i = 0; relocations && table && gelf_getrela(relocations, i, &slot); i++) {
		const char *name = NULL;
		char stub[MAX_STUB_NAME];

		if (gelf_getsym(table, GELF_R_SYM(slot.r_info), &symbol))
			name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (name && *name && snprintf(stub, sizeof(stub), "%s@plt", name) < MAX_STUB_NAME)
			rt_symbols_add(slots, slot.r_offset, 1, stub);
	}
	rt_symbols_finish(slots);
}

#define STUB_SIZE 16

/* "jmp *slot(%rip)", perhaps after endbr64 and bnd. */
static uint64_t x86_slot(const uint8_t *stub, uint64_t address)
{
	size_t at = memcmp(stub, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
	int32_t distance;

	at += stub[at] == 0xf2;
	memcpy(&distance, stub + at + 2, sizeof(distance));
	return memcmp(stub + at, "\xff\x25", 2) ? 0 : address + at + 6 + distance;
}

/* "adrp x16, page; ldr x17, [x16, offset]; add; br x17". The longer stubs go unnamed. */
static uint64_t aarch64_slot(const uint8_t *stub, uint64_t address)
{
	uint32_t code[4];
	int64_t pages;

	memcpy(code, stub, sizeof(code));
	if ((code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211 ||
	    code[3] != 0xd61f0220)
		return 0;
	pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);
	pages = (pages ^ 1 << 20) - (1 << 20);
	return (address & ~0xfffULL) + pages * 4096 + (code[1] >> 10 & 0xfff) * 8;
}

/* Stubs are decoded, as their order is not always that of their slots. */
static void add_stubs(const struct target *target, Elf *elf, const char *section,
		      const struct rt_symbols *slots)
{
	GElf_Shdr header;
	Elf_Data *code = rt_elf_section(elf, section, &header);
	GElf_Ehdr file;

	if (!code || !gelf_getehdr(elf, &file))
		return;
	for (size_t at = 0; at + STUB_SIZE <= code->d_size; at += STUB_SIZE) {
		const struct rt_symbol *slot = rt_symbols_find(
			slots, (file.e_machine == EM_AARCH64 ? aarch64_slot : x86_slot)(
				       (const uint8_t *)code->d_buf + at, header.sh_addr + at));

		if (slot)
			add_function(target, header.sh_addr + at, STUB_SIZE,
				     rt_symbol_name(slots, slot));
	}
}

void rt_symbols_add_elf(struct rt_symbols *symbols, int fd, int root, const char *path)
{
	struct target target = { .symbols = symbols };
	struct rt_symbols slots = { 0 };
	Elf *elf = rt_elf_begin(fd);
	size_t before = symbols->entries.size;

	if (!elf)
		return;
	find_segments(elf, &target);
	/* A whole .symtab has all that .dynsym has, but one that was stripped in part has less. */
	add_table(&target, elf, SHT_SYMTAB);
	if (symbols->entries.size > before || !add_debug_file(&target, elf, root, path)) {
		add_table(&target, elf, SHT_DYNSYM);
		add_mini_debug(&target, elf);
	}
	find_slots(elf, &slots);
	add_stubs(&target, elf, ".plt", &slots);
	add_stubs(&target, elf, ".plt.sec", &slots);
	rt_symbols_free(&slots);
	elf_end(elf);
}
