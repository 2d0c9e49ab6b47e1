// SPDX-License-Identifier: MIT
/*
 * Function names from an ELF file's symbol tables, from its debug file's, and for its PLT. Call
 * frame information gives the bounds of the functions that have no symbol, or one without a size.
 */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/sorted.h"
#include "user/profiler/processes/modules.h"
#include "user/profiler/runtimes/go/names.h"
#include "user/profiler/symbols/elf_tables.h"
#include "user/profiler/symbols/plt.h"
#include "user/profiler/symbols/symtab.h"
#include "user/profiler/tables/elf_rows.h"

#define MAX_STUB_NAME 1024

struct target {
	struct rt_symtab *symtab;
	struct rt_elf_cfi
		cfi; /* its segments place an address in the file. A debug file's do not. */
	rt_symbol_list
		bounds; /* by the CFI, in order. The name of one is whether it has a symbol. */
	size_t sized;	/* how many symbols had a size */
};

/* The first function of the CFI that ends above @offset, or NULL. */
static struct rt_symbol *bounds_from(const struct target *target, uint64_t offset)
{
	size_t count = rt_count(&target->bounds);
	size_t at = rt_bisect(i, count, target->bounds.items[i].end > offset);

	return at < count ? &target->bounds.items[at] : NULL;
}

/* Such as aarch64's $x, a linker's __start_SECTION, or nasm's function.loop. */
static bool is_marker(const char *name, bool local)
{
	return *name == '$' || !strncmp(name, "__start_", 8) || !strncmp(name, "__stop_", 7) ||
	       (local && strchr(name, '.'));
}

/* For hand-written assembly. The next symbol may end it sooner. 0 if @symbol is no function. */
static uint64_t guess_size(struct rt_elf_table *table, const GElf_Sym *symbol, uint64_t offset,
			   const struct rt_symbol *bounds)
{
	bool is_label = GELF_ST_TYPE(symbol->st_info) == STT_NOTYPE;
	bool local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;
	GElf_Shdr section;
	uint64_t into;

	if (is_label && is_marker(rt_elf_table_name(table, symbol->st_name), local))
		return 0;
	if (bounds && bounds->start <= offset)
		return is_label && local && bounds->start < offset ? 0 : bounds->end - offset;
	if (!gelf_getshdr(elf_getscn(table->elf, symbol->st_shndx), &section) ||
	    !(section.sh_flags & SHF_EXECINSTR))
		return 0;
	into = symbol->st_value - section.sh_addr;
	if (into >= section.sh_size)
		return 0;
	return MIN(section.sh_size - into, bounds ? bounds->start - offset : UINT64_MAX);
}

static bool may_be_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) &&
	       symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name;
}

/* A .symtab has the version in the name: memcpy@@GLIBC_2.14. */
static struct rt_symbol *add_copy(struct rt_symtab *symtab, uint64_t offset, uint64_t size,
				  const char *name)
{
	char bare[RT_SYMBOL_NAME_SIZE];
	size_t length = MIN(strcspn(name, "@"), sizeof(bare) - 1);

	*(char *)mempcpy(bare, name, length) = '\0';
	return length ? rt_symtab_add(symtab, offset, size, bare) : NULL;
}

/* Returns whether there is such a table. @fd is -1 for an image in memory. */
static bool add_table(struct target *target, struct rt_elf_table table, int fd)
{
	struct rt_symtab *symtab = target->symtab;
	bool in_file = table.symbols && table.names_size > RT_MAX_COPIED_NAMES &&
		       rt_symtab_use_file(symtab, fd, table.names_offset, table.names_size);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(table.symbols, i, &symbol); i++) {
		struct rt_symbol *bounds, *added;
		uint64_t offset, size;

		if (!may_be_function(&symbol) ||
		    rt_go_function_at(&target->cfi.go, symbol.st_value,
				      &(struct rt_go_function){ 0 }) ||
		    !rt_code_offset(&target->cfi.input, symbol.st_value, 1, &offset))
			continue;
		bounds = bounds_from(target, offset);
		size = symbol.st_size ?: guess_size(&table, &symbol, offset, bounds);
		if (!size)
			continue;
		added = in_file ? rt_symtab_add_in_file(symtab, offset, size, symbol.st_name)
				: add_copy(symtab, offset, size,
					   rt_elf_table_name(&table, symbol.st_name));
		if (added && !symbol.st_size)
			added->name |= RT_SIZE_GUESSED;
		if (added && bounds && bounds->start == offset)
			bounds->name = true;
		target->sized += added && symbol.st_size;
	}
	return table.symbols;
}

static bool add_debug_file(struct target *target, Elf *elf, int root, const char *path)
{
	int fd = rt_elf_open_debug(elf, root, path);
	Elf *debug = rt_elf_begin(fd);
	bool found = add_table(target, rt_elf_symtab(debug), fd);

	elf_end(debug);
	if (fd >= 0)
		close(fd);
	return found;
}

static void add_mini_debug(struct target *target, Elf *elf)
{
	struct rt_buffer image = { 0 };
	Elf *debug = NULL;

	if (rt_elf_unpack_debug(elf, &image))
		debug = elf_memory((char *)image.data, image.size);
	add_table(target, rt_elf_symtab(debug), -1);
	elf_end(debug);
	rt_buffer_free(&image);
}

static void add_stub(void *context, const struct rt_plt_stub *stub)
{
	const struct target *target = context;
	char name[MAX_STUB_NAME + sizeof(RT_STUB_SUFFIX)];
	uint64_t offset, resolver;

	if (!rt_code_offset(&target->cfi.input, stub->address, 1, &offset))
		return;
	snprintf(name, sizeof(name), "%.*s" RT_STUB_SUFFIX, MAX_STUB_NAME, stub->target);
	if (*stub->target)
		rt_symtab_add(target->symtab, offset, stub->size, name);
	else if (rt_code_offset(&target->cfi.input, stub->resolver, 1, &resolver))
		rt_symtab_add_stub(target->symtab, offset, stub->size, resolver);
}

void rt_symtab_add_elf(struct rt_symtab *symtab, int fd, int root, const char *path)
{
	struct target target = { .symtab = symtab };
	Elf *elf = rt_elf_begin(fd);

	rt_elf_cfi(&target.cfi, elf, root, path);
	rt_unwind_functions(&target.cfi.input, &target.bounds);
	rt_go_add_names(&target.cfi.go, &target.cfi.input, fd, symtab);
	/* A whole .symtab has all that .dynsym has, but one that was stripped in part has less. */
	add_table(&target, rt_elf_symtab(elf), fd);
	if (target.sized || !add_debug_file(&target, elf, root, path)) {
		add_table(&target, rt_elf_dynsym(elf), fd);
		add_mini_debug(&target, elf);
	}
	rt_plt_stubs(elf, add_stub, &target);
	snprintf(symtab->module, sizeof(symtab->module), "%s", basename(path));
	rt_each(bounds, &target.bounds)
		if (!bounds->name)
			rt_symtab_add_nameless(symtab, bounds->start, bounds->end - bounds->start);
	rt_vector_free(&target.bounds);
	rt_buffer_free(&target.cfi.debug_frame);
	elf_end(elf);
}

void rt_symtab_add_debug(struct rt_symtab *symtab, int fd, uint64_t bias)
{
	struct target target = { .symtab = symtab };
	struct rt_code_segment *segment = target.cfi.input.segments;
	Elf *debug = rt_elf_begin(fd);
	GElf_Phdr header;

	for (int i = 0; segment < target.cfi.input.segments + RT_MAX_CODE_SEGMENTS &&
			gelf_getphdr(debug, i, &header);
	     i++)
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			*segment++ =
				(struct rt_code_segment){ header.p_vaddr, header.p_vaddr - bias,
							  header.p_memsz };
	add_table(&target, rt_elf_symtab(debug), fd);
	elf_end(debug);
}

static void load(struct rt_symbol_set *set, const struct rt_module *module)
{
	int fd = rt_module_file(module);

	if (fd < 0)
		return;
	rt_symtab_add_elf((struct rt_symtab *)set, fd, module->root, module->path);
	if (rt_module_is_unchanged(module, fd))
		rt_symtab_finish((struct rt_symtab *)set);
	close(fd);
}

const struct rt_symbol_provider rt_elf_provider = {
	.kind = RT_FRAME_NATIVE,
	.size = sizeof(struct rt_symtab),
	.load = load,
	.describe = rt_symtab_describe,
	.free = rt_symtab_free,
};
