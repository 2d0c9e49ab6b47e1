// SPDX-License-Identifier: MIT
#include "user/profiler/tables/elf_rows.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/runtimes/go/unwind.h"
#include "user/profiler/symbols/plt.h"
#include "user/unwind/instructions.h"
#include "user/unwind/stubs.h"

#define MAX_SECTION_SIZE (256 << 20)
#define DEBUG_FRAME ".debug_frame"
#define MAX_VDSO_SIZE (32 << 10)

static void add_stub(struct rt_unwind_input *input, uint64_t address, uint64_t size, uint32_t rule)
{
	if (size && input->stub_count < RT_MAX_STUBS)
		input->stubs[input->stub_count++] = (struct rt_stub){ address, size, rule };
}

static struct rt_cfi_section read_at(Elf *elf, uint64_t address, uint64_t size)
{
	Elf_Data *data = rt_elf_read(elf, address, size, ELF_T_BYTE);

	return data ? (struct rt_cfi_section){ data->d_buf, data->d_size, address, false }
		    : (struct rt_cfi_section){ 0 };
}

static void read_segments(struct rt_unwind_input *input, Elf *elf)
{
	GElf_Phdr header;
	size_t count = 0;

	for (int i = 0; count < RT_MAX_CODE_SEGMENTS && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			input->segments[count++] =
				(struct rt_code_segment){ header.p_vaddr, header.p_offset,
							  header.p_filesz };
}

/* Its first common entry is like all others: an id of 0, version 1, and "zR". */
static struct rt_cfi_section search_eh_frame(const struct rt_unwind_input *input, Elf *elf)
{
	static const char mark[] = "\0\0\0\0\1zR";
	struct rt_cfi_function function;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		struct rt_cfi_section rest = { 0 };
		const uint8_t *at;

		if (header.p_type == PT_LOAD && !(header.p_flags & PF_W))
			rest = read_at(elf, header.p_vaddr, MAX_SECTION_SIZE);
		while (rest.size > 8 &&
		       (at = memmem(rest.data + 5, rest.size - 5, mark, sizeof(mark)))) {
			size_t passed = at - 4 - rest.data;

			rest = (struct rt_cfi_section){ at - 4, rest.size - passed,
							rest.address + passed, false };
			if (rt_cfi_function(&rest, rt_cfi_skip(&rest, 0), &function) &&
			    rt_code_offset(input, function.start, 1, &(uint64_t){ 0 }))
				return rest;
		}
	}
	return (struct rt_cfi_section){ 0 };
}

/* A file needs no section headers, and a static program may have no index either. */
static struct rt_cfi_section read_eh_frame(const struct rt_unwind_input *input, Elf *elf)
{
	struct rt_cfi_section index = { 0 };
	GElf_Shdr section;
	GElf_Phdr header;

	if (rt_elf_find_section(elf, ".eh_frame", &section))
		return read_at(elf, section.sh_addr, MIN(section.sh_size, MAX_SECTION_SIZE));
	if (rt_elf_segment(elf, PT_GNU_EH_FRAME, &header))
		index = read_at(elf, header.p_vaddr, 16);
	else if (!rt_elf_has_sections(elf))
		return search_eh_frame(input, elf);
	return index.size ? read_at(elf, rt_cfi_indexed_section(&index), MAX_SECTION_SIZE) : index;
}

/* Stripping moves it to the debug file. */
static struct rt_cfi_section read_debug_frame(struct rt_buffer *bytes, Elf *elf, int root,
					      const char *path)
{
	bool own = rt_elf_find_section(elf, DEBUG_FRAME, &(GElf_Shdr){ 0 });
	int fd = own ? -1 : rt_elf_open_debug_with(elf, root, path, DEBUG_FRAME);
	Elf *debug = rt_elf_begin(fd);

	if (!rt_elf_unpack(own ? elf : debug, DEBUG_FRAME, MAX_SECTION_SIZE, bytes))
		rt_buffer_free(bytes);
	elf_end(debug);
	if (fd >= 0)
		close(fd);
	return (struct rt_cfi_section){ bytes->data, bytes->size, 0, true };
}

struct plt_search {
	struct rt_unwind_input *input;
	Elf *elf;
	uint64_t end; /* of the last stub */
};

/* A run of stubs has the rule of its first. */
static void add_found_stub(void *context, const struct rt_plt_stub *stub)
{
	struct plt_search *search = context;
	struct rt_unwind_input *input = search->input;
	struct rt_cfi_section code;

	if (search->end && stub->address <= search->end) {
		struct rt_stub *last = &input->stubs[input->stub_count - 1];

		search->end = MAX(search->end, stub->address + stub->size);
		last->size = search->end - last->address;
	} else if (input->stub_count < RT_MAX_STUBS - 1 &&
		   (code = read_at(search->elf, stub->address, 16)).size == 16) {
		add_stub(input, stub->address, stub->size, rt_plt_rule(code.data));
		search->end = stub->address + stub->size;
	}
}

/* Only GNU ld describes its PLT, and only on x86-64. The first entry serves lazy binding. */
static void add_plt(struct rt_unwind_input *input, Elf *elf)
{
	static const char *const plain[] = { ".plt.got", ".plt.sec", ".iplt" };
	uint64_t first = RT_AARCH64 ? 32 : 16;
	struct rt_cfi_section code;
	GElf_Shdr header;

	if (rt_elf_find_section(elf, ".plt", &header) && header.sh_size > first &&
	    (code = read_at(elf, header.sh_addr, 32)).size == 32) {
		add_stub(input, header.sh_addr, first, RT_RULE_UNSUPPORTED);
		add_stub(input, header.sh_addr + first, header.sh_size - first,
			 rt_plt_rule(code.data + 16));
	}
	for (size_t i = 0; i < sizeof(plain) / sizeof(*plain); i++)
		if (rt_elf_find_section(elf, plain[i], &header))
			add_stub(input, header.sh_addr, header.sh_size, RT_RULE_ENTRY);
	if (!rt_elf_has_sections(elf))
		rt_plt_stubs(elf, add_found_stub, &(struct plt_search){ input, elf, 0 });
}

bool rt_elf_cfi(struct rt_elf_cfi *cfi, Elf *elf, int root, const char *path)
{
	struct rt_unwind_input *input = &cfi->input;
	struct rt_cfi_section entry;
	GElf_Ehdr header;

	*cfi = (struct rt_elf_cfi){ 0 };
	read_segments(input, elf);
	if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
	    header.e_machine != RT_ELF_MACHINE)
		return false;
	input->sections[0] = read_eh_frame(input, elf);
	/* Go's .debug_frame says less than its own table. */
	if (rt_go_table_open(&cfi->go, elf))
		input->runtime =
			(struct rt_cfi_section){ cfi->go.all.at, rt_cursor_left(&cfi->go.all),
						 cfi->go.text, false };
	else
		input->sections[1] = read_debug_frame(&cfi->debug_frame, elf, root, path);
	add_plt(input, elf);
	entry = read_at(elf, header.e_entry, RT_LOADER_ENTRY_SIZE);
	add_stub(input, header.e_entry, rt_loader_entry_size(entry.data, entry.size), RT_RULE_END);
	if (RT_AARCH64 && !strcmp(path, RT_VDSO_PATH))
		input->code = read_at(elf, input->segments[0].address, MAX_VDSO_SIZE);
	return true;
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

int rt_elf_rows(struct rt_unwind_table *table, Elf *elf, const struct rt_elf_cfi *cfi, size_t limit)
{
	struct rt_unwind_input input = cfi->input;
	int err = -ENOMEM;

	*table = (struct rt_unwind_table){ 0 };
	rt_go_rows(&cfi->go, &input, limit, &input.runtime_rows);
	if (!input.runtime_rows.bytes.failed)
		err = rt_unwind_compile(table, &input, limit);
	rt_vector_free(&input.runtime_rows);
	add_clones(table, elf);
	return err;
}
