// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/plt.h"

#include <stdio.h>
#include <string.h>

#include "user/base/map.h"

#define STUB_SIZE 16
#define MAX_NAME 1024

/* Of the GOT, by address: the names of their functions. */
typedef rt_map(const char *) got_slots;

static void find_slots(Elf *elf, got_slots *slots)
{
	GElf_Shdr header;
	Elf_Data *relocations = rt_elf_section(elf, ".rela.plt", &header);
	Elf_Data *table = rt_elf_section(elf, ".dynsym", &header);
	const char **name;
	GElf_Rela slot;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(relocations, i, &slot); i++)
		if (gelf_getsym(table, GELF_R_SYM(slot.r_info), &symbol) && symbol.st_name &&
		    (name = rt_map_put(slots, &slot.r_offset, sizeof(slot.r_offset))))
			*name = elf_strptr(elf, header.sh_link, symbol.st_name);
}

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
static void name_section(struct rt_symtab *symtab, Elf *elf, const struct rt_unwind_input *code,
			 const got_slots *slots, const char *section)
{
	GElf_Shdr header;
	Elf_Data *stubs = rt_elf_section(elf, section, &header);
	GElf_Ehdr file;

	if (!stubs || !gelf_getehdr(elf, &file))
		return;
	for (size_t at = 0; at + STUB_SIZE <= stubs->d_size; at += STUB_SIZE) {
		uint64_t address = header.sh_addr + at, offset;
		uint64_t slot = (file.e_machine == EM_AARCH64 ? aarch64_slot : x86_slot)(
			(const uint8_t *)stubs->d_buf + at, address);
		const char **target = rt_map_find(slots, &slot, sizeof(slot));
		char name[MAX_NAME + sizeof("@plt")];

		if (!target || !*target || !rt_code_offset(code, address, 1, &offset))
			continue;
		snprintf(name, sizeof(name), "%.*s@plt", MAX_NAME, *target);
		rt_symtab_add(symtab, offset, STUB_SIZE, name);
	}
}

void rt_symtab_add_plt(struct rt_symtab *symtab, Elf *elf, const struct rt_unwind_input *code)
{
	got_slots slots = { 0 };

	find_slots(elf, &slots);
	name_section(symtab, elf, code, &slots, ".plt");
	name_section(symtab, elf, code, &slots, ".plt.sec");
	rt_dict_free(&slots.dict);
}
