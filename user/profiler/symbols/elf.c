// SPDX-License-Identifier: MIT
/* Function names from an ELF file's symbol tables, from its debug file's, and for its PLT. */
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/processes/modules.h"
#include "user/profiler/symbols/plt.h"

#define MAX_COPIED_NAMES (1 << 20)

/* The executable segments place an address in the file. A debug file's do not. */
struct target {
	struct rt_symtab *symtab;
	struct rt_unwind_input code;
};

static bool is_function(const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);

	return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
	       symbol->st_size;
}

/* A .symtab has the version in the name: memcpy@@GLIBC_2.14. */
static void add_copy(struct rt_symtab *symtab, uint64_t offset, uint64_t size, const char *name)
{
	char bare[RT_SYMBOL_NAME_SIZE];
	size_t length = MIN(strcspn(name, "@"), sizeof(bare) - 1);

	*(char *)mempcpy(bare, name, length) = '\0';
	if (length)
		rt_symtab_add(symtab, offset, size, bare);
}

static bool leave_names(struct rt_symtab *symtab, Elf *elf, int fd, size_t section)
{
	GElf_Shdr names;

	return gelf_getshdr(elf_getscn(elf, section), &names) && names.sh_size > MAX_COPIED_NAMES &&
	       !(names.sh_flags & SHF_COMPRESSED) &&
	       rt_symtab_use_file(symtab, fd, names.sh_offset, names.sh_size);
}

/* Returns whether it has a table of @type. @fd is -1 for an image in memory. */
static bool add_table(const struct target *target, Elf *elf, int fd, GElf_Word type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	GElf_Sym symbol;
	uint64_t offset;
	Elf_Data *data;
	bool in_file;

	do
		section = elf_nextscn(elf, section);
	while (section && (!gelf_getshdr(section, &header) || header.sh_type != type));
	data = elf_getdata(section, NULL);
	if (!data)
		return false;
	in_file = leave_names(target->symtab, elf, fd, header.sh_link);
	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		if (!is_function(&symbol) ||
		    !rt_code_offset(&target->code, symbol.st_value, 1, &offset))
			continue;
		if (in_file)
			rt_symtab_add_in_file(target->symtab, offset, symbol.st_size,
					      symbol.st_name);
		else
			add_copy(target->symtab, offset, symbol.st_size,
				 elf_strptr(elf, header.sh_link, symbol.st_name) ?: "");
	}
	return true;
}

static bool add_debug_file(const struct target *target, Elf *elf, int root, const char *path)
{
	int fd = rt_elf_open_debug(elf, root, path);
	Elf *debug = rt_elf_begin(fd);
	bool found = add_table(target, debug, fd, SHT_SYMTAB);

	elf_end(debug);
	if (fd >= 0)
		close(fd);
	return found;
}

static void add_mini_debug(const struct target *target, Elf *elf)
{
	struct rt_buffer image = { 0 };
	Elf *debug = NULL;

	if (rt_elf_unpack_debug(elf, &image))
		debug = elf_memory((char *)image.data, image.size);
	add_table(target, debug, -1, SHT_SYMTAB);
	elf_end(debug);
	rt_buffer_free(&image);
}

void rt_symtab_add_elf(struct rt_symtab *symtab, int fd, int root, const char *path)
{
	struct target target = { .symtab = symtab };
	Elf *elf = rt_elf_begin(fd);
	size_t before = rt_count(&symtab->added);

	rt_elf_cfi(&target.code, elf, false);
	/* A whole .symtab has all that .dynsym has, but one that was stripped in part has less. */
	add_table(&target, elf, fd, SHT_SYMTAB);
	if (rt_count(&symtab->added) > before || !add_debug_file(&target, elf, root, path)) {
		add_table(&target, elf, fd, SHT_DYNSYM);
		add_mini_debug(&target, elf);
	}
	rt_symtab_add_plt(symtab, elf, &target.code);
	elf_end(elf);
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
