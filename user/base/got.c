// SPDX-License-Identifier: MIT
#include "user/base/got.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#define POINTER R_AARCH64_ABS64
#else
#define CALL_SLOT R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#define POINTER R_X86_64_64
#endif

struct search {
	uintptr_t address;
	struct rt_loaded_object found;
};

struct walk {
	void (*visit)(const struct rt_got_slot *slot, void *context);
	void *context;
};

static struct rt_loaded_object object_of(const struct dl_phdr_info *info)
{
	return (struct rt_loaded_object){ info->dlpi_addr, info->dlpi_phdr,
					  info->dlpi_phdr + info->dlpi_phnum };
}

static const Elf64_Phdr *segment_at(const struct rt_loaded_object *object, uint32_t type,
				    uintptr_t address)
{
	for (const Elf64_Phdr *segment = object->segments; segment < object->end; segment++)
		if (segment->p_type == type &&
		    address - object->bias - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

bool rt_loaded_holds(const struct rt_loaded_object *object, uintptr_t address)
{
	return segment_at(object, PT_LOAD, address);
}

static int check_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	(void)size;
	search->found = object_of(info);
	return rt_loaded_holds(&search->found, search->address);
}

struct rt_loaded_object rt_loaded_at(const void *address)
{
	struct search search = { .address = (uintptr_t)address };

	return dl_iterate_phdr(check_object, &search) ? search.found
						      : (struct rt_loaded_object){ 0 };
}

/* Of an entry of the dynamic section, or 0. */
static uintptr_t value_of(const struct rt_loaded_object *object, int64_t tag)
{
	for (const Elf64_Phdr *segment = object->segments; segment < object->end; segment++)
		for (const Elf64_Dyn *entry = (void *)(object->bias + segment->p_vaddr);
		     segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	return 0;
}

/* The loader has added the bias, unless the section is read-only. */
void *rt_loaded_table(const struct rt_loaded_object *object, int64_t tag)
{
	uintptr_t value = value_of(object, tag);

	return (void *)(value && value < object->bias ? value + object->bias : value);
}

void rt_loaded_write(const struct rt_loaded_object *object, uint64_t *word, uint64_t value)
{
	uintptr_t size = getpagesize(), page = (uintptr_t)word & -size;
	const Elf64_Phdr *segment = segment_at(object, PT_LOAD, (uintptr_t)word);
	int saved_errno = errno, access;

	if (!segment || (uintptr_t)word % sizeof(*word) || *word == value)
		return;
	access = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
	/* The loader makes RELRO read-only, but for an incomplete last page. */
	if (segment->p_flags & PF_W && !segment_at(object, PT_GNU_RELRO, page + size - 1)) {
		__atomic_store_n(word, value, __ATOMIC_RELEASE);
	} else if (!mprotect((void *)page, size, access | PROT_WRITE)) {
		__atomic_store_n(word, value, __ATOMIC_RELEASE);
		mprotect((void *)page, size, access);
	}
	errno = saved_errno;
}

static void walk_table(const struct walk *walk, struct rt_loaded_object object, int64_t table_tag,
		       int64_t size_tag)
{
	const Elf64_Rela *all = rt_loaded_table(&object, table_tag);
	const Elf64_Sym *symbols = rt_loaded_table(&object, DT_SYMTAB);
	const char *names = rt_loaded_table(&object, DT_STRTAB);
	size_t count = all ? value_of(&object, size_tag) / sizeof(*all) : 0;

	for (size_t i = table_tag == DT_RELA ? value_of(&object, DT_RELACOUNT) : 0; i < count;
	     i++) {
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(all[i].r_info)];
		uint32_t type = ELF64_R_TYPE(all[i].r_info);

		if (type == CALL_SLOT || type == ADDRESS_SLOT || type == POINTER)
			walk->visit(&(struct rt_got_slot){ object,
							   (void *)(object.bias + all[i].r_offset),
							   symbol, names + symbol->st_name,
							   type == CALL_SLOT, type == POINTER },
				    walk->context);
	}
}

static int walk_object(struct dl_phdr_info *info, size_t size, void *walk)
{
	(void)size;
	walk_table(walk, object_of(info), DT_JMPREL, DT_PLTRELSZ);
	walk_table(walk, object_of(info), DT_RELA, DT_RELASZ);
	return 0;
}

void rt_got_walk(void (*visit)(const struct rt_got_slot *slot, void *context), void *context)
{
	dl_iterate_phdr(walk_object, &(struct walk){ visit, context });
}

static void replace_import(const struct rt_got_slot *slot, void *imports)
{
	struct dl_find_object found;

	/* With a value, it is defined there, or its stub there may be what we call. */
	if (slot->is_data || slot->symbol->st_value)
		return;
	/* An object that is still being loaded is listed already, but not yet found by address. */
	for (const struct rt_import *each = imports; each->name; each++)
		if (!strcmp(slot->name, each->name) && !_dl_find_object(slot->word, &found) &&
		    !rt_loaded_holds(&slot->object, (uintptr_t)replace_import))
			rt_loaded_write(&slot->object, slot->word, (uintptr_t)each->replacement);
}

void rt_got_replace_imports(const struct rt_import *imports)
{
	rt_got_walk(replace_import, (void *)imports);
}
