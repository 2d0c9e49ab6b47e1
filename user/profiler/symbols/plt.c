// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/plt.h"

#include <string.h>
#include <unistd.h>

#include "user/base/map.h"
#include "user/profiler/symbols/elf_file.h"

#define STUB_SIZE 16
#define MAX_NAME 1024
#define SUFFIX "@plt"

struct plt {
	Elf *elf;
	int fd;
	rt_map(off_t) slots; /* of the GOT, by address: where in the file their names are */
	rt_stub_fn *visit;
	void *context;
};

static void find_slots(struct plt *plt)
{
	GElf_Shdr header, names;
	Elf_Data *relocations = rt_elf_section(plt->elf, ".rela.plt", &header);
	Elf_Data *table = rt_elf_section(plt->elf, ".dynsym", &header);
	GElf_Rela slot;
	GElf_Sym symbol;

	if (!relocations || !table || !gelf_getshdr(elf_getscn(plt->elf, header.sh_link), &names))
		return;
	for (int i = 0; gelf_getrela(relocations, i, &slot); i++) {
		off_t *name;

		if (gelf_getsym(table, GELF_R_SYM(slot.r_info), &symbol) && symbol.st_name &&
		    (name = rt_map_put(&plt->slots, &slot.r_offset, sizeof(slot.r_offset))))
			*name = (off_t)(names.sh_offset + symbol.st_name);
	}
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

static void name_stub(const struct plt *plt, uint64_t address, uint64_t slot)
{
	const off_t *place = rt_map_find(&plt->slots, &slot, sizeof(slot));
	char name[MAX_NAME + sizeof(SUFFIX)];
	ssize_t size = place ? pread(plt->fd, name, MAX_NAME, *place) : 0;

	if (size <= 0)
		return;
	memcpy(name + strnlen(name, size), SUFFIX, sizeof(SUFFIX));
	plt->visit(plt->context, address, STUB_SIZE, name);
}

/* Stubs are decoded, as their order is not always that of their slots. */
static void name_section(const struct plt *plt, const char *name)
{
	GElf_Shdr header;
	Elf_Data *code = rt_elf_section(plt->elf, name, &header);
	GElf_Ehdr file;

	if (!code || !gelf_getehdr(plt->elf, &file))
		return;
	for (size_t at = 0; at + STUB_SIZE <= code->d_size; at += STUB_SIZE) {
		const uint8_t *stub = (const uint8_t *)code->d_buf + at;
		uint64_t address = header.sh_addr + at;

		name_stub(plt, address,
			  file.e_machine == EM_AARCH64 ? aarch64_slot(stub, address)
						       : x86_slot(stub, address));
	}
}

void rt_plt_stubs(Elf *elf, int fd, rt_stub_fn *visit, void *context)
{
	struct plt plt = { elf, fd, .visit = visit, context };

	find_slots(&plt);
	name_section(&plt, ".plt");
	name_section(&plt, ".plt.sec");
	rt_dict_free(&plt.slots.dict);
}
