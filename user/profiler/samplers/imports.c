// SPDX-License-Identifier: MIT
#include "user/profiler/samplers/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

struct patch {
	const struct rt_import *imports, *end;
	/* Of the object at hand. */
	uintptr_t base;
	uintptr_t sealed, sealed_end; /* the pages that the loader has made read-only */
	uintptr_t dynamic[DT_NUM];
};

/* The loader has added the base already, unless the dynamic section is read-only. */
static const void *table_of(const struct patch *patch, int tag)
{
	uintptr_t address = patch->dynamic[tag];

	return (const void *)(address < patch->base ? patch->base + address : address);
}

static void write_slot(const struct patch *patch, void **slot, void *value)
{
	uintptr_t size = getpagesize(), page = (uintptr_t)slot & -size;
	bool sealed = page >= patch->sealed && page < patch->sealed_end;

	if (*slot == value || (sealed && mprotect((void *)page, size, PROT_READ | PROT_WRITE)))
		return;
	__atomic_store_n(slot, value, __ATOMIC_RELEASE);
	if (sealed)
		mprotect((void *)page, size, PROT_READ);
}

static void patch_relocations(const struct patch *patch, int tag, int size_tag)
{
	const Elf64_Rela *all = table_of(patch, tag);
	const Elf64_Sym *symbols = table_of(patch, DT_SYMTAB);
	const char *names = table_of(patch, DT_STRTAB);

	for (size_t i = 0; i < patch->dynamic[size_tag] / sizeof(*all); i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(all[i].r_info)];

		/* With a value, it is defined here, or its stub here may be what we call. */
		if (!IS_IMPORT(ELF64_R_TYPE(all[i].r_info)) || symbol->st_value)
			continue;
		for (const struct rt_import *each = patch->imports; each < patch->end; each++)
			if (!strcmp(names + symbol->st_name, each->name))
				write_slot(patch, (void **)(patch->base + all[i].r_offset),
					   each->replacement);
	}
}

/* An object that is still being loaded is listed already, but not yet found by address. */
static bool may_patch(const Elf64_Dyn *dynamic)
{
	struct dl_find_object found;

	return dynamic && dynamic != _DYNAMIC && !_dl_find_object((void *)dynamic, &found);
}

static int patch_object(struct dl_phdr_info *object, size_t size, void *context)
{
	struct patch patch = *(struct patch *)context;
	uintptr_t page_mask = -(uintptr_t)getpagesize();
	const Elf64_Dyn *dynamic = NULL;

	(void)size;
	patch.base = object->dlpi_addr;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = patch.base + segment->p_vaddr;

		if (segment->p_type == PT_DYNAMIC)
			dynamic = (const void *)start;
		if (segment->p_type == PT_GNU_RELRO) {
			patch.sealed = start & page_mask;
			patch.sealed_end = (start + segment->p_memsz) & page_mask;
		}
	}
	if (!may_patch(dynamic))
		return 0;
	for (; dynamic->d_tag != DT_NULL; dynamic++)
		if ((uint64_t)dynamic->d_tag < DT_NUM)
			patch.dynamic[dynamic->d_tag] = dynamic->d_un.d_val;
	patch_relocations(&patch, DT_RELA, DT_RELASZ);
	patch_relocations(&patch, DT_JMPREL, DT_PLTRELSZ);
	return 0;
}

void rt_imports_replace(const struct rt_import *imports, size_t count)
{
	dl_iterate_phdr(patch_object,
			&(struct patch){ .imports = imports, .end = imports + count });
}
