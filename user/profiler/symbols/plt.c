// SPDX-License-Identifier: MIT
/* Stubs are decoded, as neither their order nor their size is the same for all linkers. */
#include "user/profiler/symbols/plt.h"

#include <string.h>
#include <sys/param.h>

#include "user/base/map.h"
#include "user/profiler/symbols/elf_tables.h"

#define STEP 8 /* the shortest stub */
#define LONGEST 24
#define ENDBR64 0xfa1e0ff3
#define BTI 0xd503245f

struct plt {
	Elf *elf;
	bool aarch64, has_sections;
	struct rt_elf_table symbols;
	rt_map(GElf_Rela) slots; /* of the GOT, by address */
	rt_stub_fn *visit;
	void *context;
};

static void add_slots(struct plt *plt, Elf_Data *relocations)
{
	uint32_t indirect = plt->aarch64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
	uint32_t data = plt->aarch64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	uint32_t jump = plt->aarch64 ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT;
	GElf_Rela slot, *place;

	for (int i = 0; gelf_getrela(relocations, i, &slot); i++) {
		uint32_t type = GELF_R_TYPE(slot.r_info);

		if ((type == indirect || type == data || type == jump) &&
		    (place = rt_map_put(&plt->slots, &slot.r_offset, sizeof(slot.r_offset))))
			*place = slot;
	}
}

static void find_slots(struct plt *plt)
{
	Elf_Data *dynamic = rt_elf_dynamic(plt->elf);
	/* These come first, are most of all, and have no stubs. */
	uint64_t relative = rt_elf_dynamic_value(dynamic, DT_RELACOUNT) * sizeof(Elf64_Rela);
	GElf_Shdr header;

	add_slots(plt, rt_elf_read(plt->elf, rt_elf_dynamic_value(dynamic, DT_JMPREL),
				   rt_elf_dynamic_value(dynamic, DT_PLTRELSZ), ELF_T_RELA));
	/* Ordinary code may jump through these too, so only a section tells a stub. */
	if (plt->has_sections)
		add_slots(plt,
			  rt_elf_read(plt->elf, rt_elf_dynamic_value(dynamic, DT_RELA) + relative,
				      rt_elf_dynamic_value(dynamic, DT_RELASZ) - relative,
				      ELF_T_RELA));
	if (!dynamic)
		add_slots(plt, rt_elf_section(plt->elf, ".rela.plt", &header)
				       ?: rt_elf_section(plt->elf, ".rela.dyn", &header));
}

/* "jmp *slot(%rip)", perhaps after endbr64, mold's "mov $index, %r11d" and bnd. */
static uint64_t x86_slot(const uint32_t *words, struct rt_plt_stub *stub)
{
	const uint8_t *code = (const uint8_t *)words;
	size_t at = words[0] == ENDBR64 ? 4 : 0;
	int32_t distance;

	at += memcmp(code + at, "\x41\xbb", 2) ? code[at] == 0xf2 : 6;
	memcpy(&distance, code + at + 2, sizeof(distance));
	stub->size = 16;
	return memcmp(code + at, "\xff\x25", 2) ? 0 : stub->address + at + 6 + distance;
}

/* "adrp x16, page; ldr x17, [x16, offset]; add; br x17", perhaps with bti and a signature. */
static uint64_t aarch64_slot(const uint32_t *words, struct rt_plt_stub *stub)
{
	const uint32_t *code = words + (words[0] == BTI);
	int64_t pages = (code[0] >> 5 & 0x7ffff) << 2 | (code[0] >> 29 & 3);

	if ((code[0] & 0x9f00001f) != 0x90000010 || (code[1] & 0xffc003ff) != 0xf9400211)
		return 0;
	stub->size = words[4] == 0xd61f0220 || words[5] == 0xd61f0220 ? LONGEST : 16;
	pages = (pages ^ 1 << 20) - (1 << 20);
	return (stub->address & ~0xfffULL) + pages * 4096 + (code[1] >> 10 & 0xfff) * 8;
}

static void scan(struct plt *plt, uint64_t address, uint64_t size)
{
	Elf_Data *code = rt_elf_read(plt->elf, address, size, ELF_T_BYTE);

	for (size_t at = -address % STEP; code && at < code->d_size; at += STEP) {
		struct rt_plt_stub stub = { .address = address + at };
		uint32_t words[LONGEST / 4] = { 0 };
		const GElf_Rela *slot;
		GElf_Sym symbol = { 0 };
		uint64_t place;

		memcpy(words, (char *)code->d_buf + at, MIN(sizeof(words), code->d_size - at));
		place = (plt->aarch64 ? aarch64_slot : x86_slot)(words, &stub);
		slot = place ? rt_map_find(&plt->slots, &place, sizeof(place)) : NULL;
		if (!slot)
			continue;
		gelf_getsym(plt->symbols.symbols, GELF_R_SYM(slot->r_info), &symbol);
		stub.size = MIN(stub.size, code->d_size - at);
		stub.target = rt_elf_table_name(&plt->symbols, symbol.st_name);
		stub.resolver = slot->r_addend;
		plt->visit(plt->context, &stub);
	}
}

/* Linkers put the PLT at the start of the code, behind _init, or at its end. */
static void scan_segments(struct plt *plt)
{
	uint64_t init = rt_elf_dynamic_value(rt_elf_dynamic(plt->elf), DT_INIT);
	uint64_t reach = 4096 + plt->slots.dict.count * 2ULL * LONGEST;
	GElf_Phdr code;

	for (int i = 0; gelf_getphdr(plt->elf, i, &code); i++) {
		uint64_t start = code.p_vaddr, end = start + code.p_filesz;

		if (code.p_type != PT_LOAD || !(code.p_flags & PF_X))
			continue;
		/* Where the code shares its segment with the headers, it does not start it. */
		if (!code.p_offset && init > start && init < end && end - init > reach)
			start = init;
		if (end - start > 2 * reach) {
			scan(plt, start, reach);
			start = end - reach;
		}
		scan(plt, start, end - start);
	}
}

void rt_plt_stubs(Elf *elf, rt_stub_fn *visit, void *context)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct plt plt = { elf, .visit = visit, context };
	GElf_Shdr header;
	GElf_Ehdr file;

	if (!gelf_getehdr(elf, &file))
		return;
	plt.aarch64 = file.e_machine == EM_AARCH64;
	plt.has_sections = rt_elf_has_sections(elf);
	plt.symbols = rt_elf_dynsym(elf);
	find_slots(&plt);
	for (size_t i = 0; i < sizeof(sections) / sizeof(*sections); i++)
		if (rt_elf_find_section(elf, sections[i], &header))
			scan(&plt, header.sh_addr, header.sh_size);
	if (!plt.has_sections)
		scan_segments(&plt);
	rt_dict_free(&plt.slots.dict);
}
