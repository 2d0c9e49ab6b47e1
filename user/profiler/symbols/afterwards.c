// SPDX-License-Identifier: MIT
/* Reads the files that `ringtrace symbolize` finds, as a recording would have. */
#include "user/protocol/afterwards.h"

#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/rows/kinds.h"
#include "user/profiler/runtimes/go/table.h"
#include "user/profiler/symbols/demangle/demangle.h"
#include "user/profiler/symbols/elf_file.h"
#include "user/profiler/symbols/symtab.h"

_Static_assert(RT_ID_TEXT_SIZE == RT_BUILD_ID_TEXT, "build ids must fit");

static bool has_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return rt_elf_find_section(elf, name, &header) && header.sh_type != SHT_NOBITS;
}

/* The link is a path, a NUL and a build id. */
static void take_shared_id(Elf *elf, char text[RT_ID_TEXT_SIZE])
{
	GElf_Shdr header;
	const Elf_Data *link = rt_elf_section(elf, ".gnu_debugaltlink", &header);
	size_t start = link ? strnlen(link->d_buf, link->d_size) + 1 : 0;
	struct rt_build_id id = { 0 };

	if (link && link->d_size - start <= RT_MAX_BUILD_ID) {
		id.size = link->d_size - start;
		memcpy(id.bytes, (const char *)link->d_buf + start, id.size);
	}
	rt_build_id_text(&id, text);
}

static void take_code(Elf *elf, struct rt_elf_facts *facts)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type != PT_LOAD || !(header.p_flags & PF_X))
			continue;
		if (!facts->code_end) {
			facts->code_start = header.p_vaddr;
			facts->bias = header.p_vaddr - header.p_offset;
			facts->has_code = header.p_filesz == header.p_memsz;
		}
		facts->code_end = MAX(facts->code_end, header.p_vaddr + header.p_memsz);
	}
}

/* Returns @fd, or closes it. */
static int examine(int fd, struct rt_elf_facts *facts)
{
	Elf *elf = fd < 0 ? NULL : rt_elf_begin(fd);
	struct rt_elf_summary summary;
	GElf_Shdr text;

	if (!elf) {
		if (fd >= 0)
			close(fd);
		return fd < 0 ? fd : -ENOEXEC;
	}
	*facts = (struct rt_elf_facts){
		.has_symbols = has_section(elf, ".symtab"),
		.has_dwarf = has_section(elf, ".debug_info") || has_section(elf, ".zdebug_info") ||
			     rt_go_has_table(elf),
	};
	rt_elf_summarize(fd, &summary);
	rt_build_id_text(&summary.build_id, facts->build_id);
	take_shared_id(elf, facts->shared_id);
	take_code(elf, facts);
	/* eu-strip leaves a debug file the sizes of the binary's segments. */
	if (rt_elf_find_section(elf, ".text", &text) && text.sh_type == SHT_NOBITS)
		facts->has_code = false;
	elf_end(elf);
	return fd;
}

static int open_path(const char *path, struct rt_elf_facts *facts)
{
	return examine(rt_file_open(-1, path, 0, &(struct stat){ 0 }), facts);
}

static int open_linked(int fd, const char *path, struct rt_elf_facts *facts)
{
	Elf *elf = rt_elf_begin(fd);
	int debug = rt_elf_open_debug(elf, -1, path);

	elf_end(elf);
	return examine(debug, facts);
}

static bool tell(const struct rt_symtab *symtab, uint64_t offset, rt_found_function_fn *found,
		 void *context)
{
	const struct rt_symbol *symbol = rt_symbols_find(&symtab->set.symbols, offset);
	struct rt_buffer name = { 0 }, parameters = { 0 };
	struct rt_frame frame;

	if (!symbol || !rt_symtab_describe(&symtab->set, symbol->name, symbol->start, &frame))
		return false;
	found(context, symbol->start, symbol->end,
	      rt_symbol_demangle(rt_frame_function(&frame), &name),
	      rt_symbol_parameters(rt_frame_function(&frame), &parameters));
	rt_buffer_free(&name);
	rt_buffer_free(&parameters);
	return true;
}

static void find_functions(const struct rt_debug_files *files, const uint64_t *offsets,
			   size_t count, rt_found_function_fn *found, void *context)
{
	struct rt_symtab tables[2] = { 0 };

	if (files->debug >= 0)
		rt_symtab_add_debug(&tables[0], files->debug, files->bias);
	if (files->elf >= 0)
		rt_symtab_add_elf(&tables[1], files->elf, -1, files->path);
	rt_symtab_finish(&tables[0]);
	rt_symtab_finish(&tables[1]);
	for (size_t i = 0; i < count; i++)
		if (!tell(&tables[0], offsets[i], found, context))
			tell(&tables[1], offsets[i], found, context);
	for (size_t i = 0; i < 2; i++) {
		rt_symtab_free(&tables[i].set);
		rt_symbols_free(&tables[i].set.symbols);
	}
}

static struct nt_schema symbol_schema(void)
{
	return rt_row_schema(RT_ROW_SYMBOL);
}

const struct rt_afterwards_ops rt_afterwards = { open_path, open_linked, find_functions,
						 symbol_schema };
