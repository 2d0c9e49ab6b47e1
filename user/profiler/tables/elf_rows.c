// SPDX-License-Identifier: MIT
#include "user/profiler/tables/elf_rows.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>

#include "user/profiler/libelf_thread.h"
#include "user/unwind/instructions.h"
#include "user/unwind/stubs.h"

#define MAX_SECTION_SIZE (256 << 20)
#define MAX_VDSO_SIZE (32 << 10)

struct reader {
	Elf *elf;
	struct rt_unwind_input input;
	size_t stubs;
};

static void add_stub(struct reader *reader, uint64_t address, uint64_t size, uint32_t rule)
{
	if (reader->stubs < RT_MAX_STUBS)
		reader->input.stubs[reader->stubs++] = (struct rt_stub){ address, size, rule };
}

/* Up to @size bytes from @address, as far as their segment goes. */
static struct rt_cfi_section read_at(Elf *elf, uint64_t address, uint64_t size)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		uint64_t into = address - header.p_vaddr, left = header.p_filesz - into;
		Elf_Data *data;

		if (header.p_type != PT_LOAD || into >= header.p_filesz)
			continue;
		data = elf_getdata_rawchunk(elf, header.p_offset + into, size < left ? size : left,
					    ELF_T_BYTE);
		if (data)
			return (struct rt_cfi_section){ data->d_buf, data->d_size, address, false };
	}
	return (struct rt_cfi_section){ 0 };
}

static void read_segments(struct reader *reader)
{
	struct rt_unwind_input *input = &reader->input;
	struct rt_cfi_section index;
	GElf_Phdr header;
	size_t count = 0;

	for (int i = 0; gelf_getphdr(reader->elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
		    count < RT_MAX_CODE_SEGMENTS)
			input->segments[count++] =
				(struct rt_code_segment){ header.p_vaddr, header.p_offset,
							  header.p_filesz };
		/* A file needs no section headers. */
		if (header.p_type != PT_GNU_EH_FRAME || input->sections[0].size)
			continue;
		index = read_at(reader->elf, header.p_vaddr, 16);
		if (index.size)
			input->sections[0] = read_at(reader->elf, rt_cfi_indexed_section(&index),
						     MAX_SECTION_SIZE);
	}
}

static struct rt_cfi_section read_cfi(Elf_Scn *section, const GElf_Shdr *header, bool debug)
{
	GElf_Chdr packed;
	Elf_Data *data;

	if (header->sh_size > MAX_SECTION_SIZE)
		return (struct rt_cfi_section){ 0 };
	if (header->sh_flags & SHF_COMPRESSED &&
	    (!gelf_getchdr(section, &packed) || packed.ch_size > MAX_SECTION_SIZE ||
	     elf_compress(section, 0, 0) < 0))
		return (struct rt_cfi_section){ 0 };
	data = elf_getdata(section, NULL);
	if (!data || !data->d_buf)
		return (struct rt_cfi_section){ 0 };
	return (struct rt_cfi_section){ data->d_buf, data->d_size, header->sh_addr, debug };
}

/* Only GNU ld describes its PLT, and only on x86-64. The first entry serves lazy binding. */
static void add_plt(struct reader *reader, const GElf_Shdr *header)
{
	struct rt_cfi_section code = read_at(reader->elf, header->sh_addr, 32);
	uint64_t start = header->sh_addr, first = RT_AARCH64 ? 32 : 16;

	if (code.size < 32 || header->sh_size <= first)
		return;
	add_stub(reader, start, first, RT_RULE_UNSUPPORTED);
	add_stub(reader, start + first, header->sh_size - first, rt_plt_rule(code.data + 16));
}

static void read_sections(struct reader *reader)
{
	struct rt_cfi_section *cfi = reader->input.sections;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(reader->elf, &names))
		return;
	while ((section = elf_nextscn(reader->elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(reader->elf, names, header.sh_name) ?: "";

		if (!strcmp(name, ".eh_frame") && !cfi[0].size)
			cfi[0] = read_cfi(section, &header, false);
		else if (!strcmp(name, ".debug_frame") && !cfi[1].size)
			cfi[1] = read_cfi(section, &header, true);
		else if (!strcmp(name, ".plt") && reader->stubs < RT_MAX_STUBS)
			add_plt(reader, &header);
		else if (!strcmp(name, ".plt.got") || !strcmp(name, ".plt.sec") ||
			 !strcmp(name, ".iplt"))
			add_stub(reader, header.sh_addr, header.sh_size, RT_RULE_ENTRY);
	}
}

/* On x86-64, clone's system call lies in a gap, just before the new thread's entry point. */
static void add_clones(struct rt_unwind_table *table, Elf *elf)
{
	for (size_t i = 1, tries = 0; i < table->count && tries < RT_MAX_STUBS; i++) {
		struct rt_unwind_row *gap = &table->rows[i - 1];
		Elf_Data *code;

		if (gap[1].rule != RT_RULE_END || gap->rule != RT_RULE_NONE ||
		    gap[1].offset - gap->offset != RT_CLONE_SIZE)
			continue;
		tries++;
		code = elf_getdata_rawchunk(elf, gap->offset, RT_CLONE_SIZE, ELF_T_BYTE);
		if (code && rt_rule_by_instructions(code->d_buf, code->d_size, 0) == RT_RULE_CLONE)
			gap->rule = RT_RULE_CLONE;
	}
}

/* Ends @elf. */
static int compile(struct rt_unwind_table *table, Elf *elf, size_t limit, bool vdso)
{
	struct reader reader = { .elf = elf };
	struct rt_cfi_section entry;
	GElf_Ehdr header;
	int error = -ENOEXEC;

	if (gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    header.e_machine == (RT_AARCH64 ? EM_AARCH64 : EM_X86_64)) {
		read_sections(&reader);
		read_segments(&reader);
		entry = read_at(elf, header.e_entry, RT_LOADER_ENTRY_SIZE);
		add_stub(&reader, header.e_entry, rt_loader_entry_size(entry.data, entry.size),
			 RT_RULE_END);
		if (RT_AARCH64 && vdso)
			reader.input.code =
				read_at(elf, reader.input.segments[0].address, MAX_VDSO_SIZE);
		error = rt_unwind_compile(table, &reader.input, limit);
		add_clones(table, elf);
	}
	elf_end(elf);
	return error;
}

int rt_elf_rows(struct rt_unwind_table *table, int fd, size_t limit, bool vdso)
{
	*table = (struct rt_unwind_table){ 0 };
	return rt_libelf_prepare() ? compile(table, elf_begin(fd, ELF_C_READ, NULL), limit, vdso)
				   : -ENOMEM;
}
