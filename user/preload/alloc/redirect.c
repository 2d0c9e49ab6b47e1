// SPDX-License-Identifier: MIT
#include "user/preload/alloc/redirect.h"

#include <errno.h>
#include <link.h>
#include <stdbool.h>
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

struct object {
	uintptr_t bias;
	const Elf64_Phdr *segments, *end;
};

struct search {
	uintptr_t address;
	struct object found;
};

struct rebinding {
	struct object owner;
	const struct rt_redirection *all;
	size_t count;
};

static struct object object_of(const struct dl_phdr_info *info)
{
	return (struct object){ info->dlpi_addr, info->dlpi_phdr,
				info->dlpi_phdr + info->dlpi_phnum };
}

static const Elf64_Phdr *segment_at(const struct object *object, uint32_t type, uintptr_t address)
{
	for (const Elf64_Phdr *segment = object->segments; segment < object->end; segment++)
		if (segment->p_type == type &&
		    address - object->bias - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

static int check_object(struct dl_phdr_info *info, size_t size, void *context)
{
	struct search *search = context;

	(void)size;
	search->found = object_of(info);
	return segment_at(&search->found, PT_LOAD, search->address) != NULL;
}

/* One without segments, if none holds @address. */
static struct object object_at(const void *address)
{
	struct search search = { .address = (uintptr_t)address };

	return dl_iterate_phdr(check_object, &search) ? search.found : (struct object){ 0 };
}

/* Of an entry of the dynamic section, or 0. */
static uintptr_t value_of(const struct object *object, int64_t tag)
{
	for (const Elf64_Phdr *segment = object->segments; segment < object->end; segment++)
		for (const Elf64_Dyn *entry = (void *)(object->bias + segment->p_vaddr);
		     segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	return 0;
}

/* The loader has added the bias, unless the section is read-only. */
static void *table_of(const struct object *object, int64_t tag)
{
	uintptr_t value = value_of(object, tag);

	return (void *)(value && value < object->bias ? value + object->bias : value);
}

static void overwrite(const struct object *object, uint64_t *word, uint64_t value)
{
	uintptr_t size = getpagesize(), page = (uintptr_t)word & -size;
	const Elf64_Phdr *segment = segment_at(object, PT_LOAD, (uintptr_t)word);
	int saved_errno = errno, access;

	if (!segment || (uintptr_t)word % sizeof(*word))
		return;
	access = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
	/* Of the part that is read-only after relocation, an incomplete last page stays writable.
	 */
	if (segment->p_flags & PF_W && !segment_at(object, PT_GNU_RELRO, page + size - 1)) {
		__atomic_store_n(word, value, __ATOMIC_RELEASE);
	} else if (!mprotect((void *)page, size, access | PROT_WRITE)) {
		__atomic_store_n(word, value, __ATOMIC_RELEASE);
		mprotect((void *)page, size, access);
	}
	errno = saved_errno;
}

/* The first symbol in @name's chain of the object's hash table, or 0. */
static uint32_t chain_of(const struct object *object, const char *name, const uint32_t **hashes)
{
	const struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
		uint64_t filter[];
	} *table = table_of(object, DT_GNU_HASH);
	const uint32_t *buckets;
	uint32_t hash = 5381;

	if (!table || !table->buckets)
		return 0;
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;
	buckets = (const uint32_t *)(table->filter + table->filter_words);
	*hashes = buckets + table->buckets - table->first_symbol;
	return buckets[hash % table->buckets];
}

/* The definition of a function, at @address unless that is NULL. dlsym() gives no symbol. */
static Elf64_Sym *find_function(const struct object *object, const char *name, const void *address)
{
	Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
	const char *names = table_of(object, DT_STRTAB);
	const uint32_t *hashes = NULL;

	for (uint32_t i = chain_of(object, name, &hashes); i; i = hashes[i] & 1 ? 0 : i + 1)
		if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx &&
		    !strcmp(names + symbols[i].st_name, name) &&
		    (!address || object->bias + symbols[i].st_value == (uintptr_t)address))
			return &symbols[i];
	return NULL;
}

/* In each version of the symbol. */
static void redefine(const struct object *object, const char *name, void *next, uintptr_t wrapper)
{
	for (Elf64_Sym *symbol, *last = NULL;
	     (symbol = find_function(object, name, next)) && symbol != last; last = symbol)
		overwrite(object, &symbol->st_value, wrapper - object->bias);
}

void rt_redirect_lookups(const char *name, void *next)
{
	struct object ours = object_at(object_at), owner = object_at(next);
	const Elf64_Sym *wrapper = find_function(&ours, name, NULL);

	if (wrapper)
		redefine(&owner, name, next, ours.bias + wrapper->st_value);
}

/* The owner's calls of itself are bound past the wrappers, or a block would count twice. */
static void rebind(const struct rebinding *rebinding, const struct object *object, uint32_t type,
		   uint64_t *slot, const char *name)
{
	bool own = object->segments == rebinding->owner.segments;

	if (own ? type != CALL_SLOT : !segment_at(&rebinding->owner, PT_LOAD, *slot))
		return;
	for (size_t i = 0; i < rebinding->count; i++) {
		const struct rt_redirection *one = &rebinding->all[i];

		if (*one->next && !strcmp(one->name, name))
			overwrite(object, slot, (uintptr_t)(own ? *one->next : one->wrapper));
	}
}

static void rebind_table(const struct rebinding *rebinding, const struct object *object,
			 int64_t table_tag, int64_t size_tag)
{
	const Elf64_Rela *all = table_of(object, table_tag);
	const Elf64_Sym *symbols = table_of(object, DT_SYMTAB);
	const char *names = table_of(object, DT_STRTAB);
	size_t count = all ? value_of(object, size_tag) / sizeof(*all) : 0;

	for (size_t i = table_tag == DT_RELA ? value_of(object, DT_RELACOUNT) : 0; i < count; i++) {
		uint32_t type = ELF64_R_TYPE(all[i].r_info);

		if (type == CALL_SLOT || type == ADDRESS_SLOT || type == POINTER)
			rebind(rebinding, object, type, (void *)(object->bias + all[i].r_offset),
			       names + symbols[ELF64_R_SYM(all[i].r_info)].st_name);
	}
}

static int rebind_object(struct dl_phdr_info *info, size_t size, void *rebinding)
{
	struct object object = object_of(info);

	(void)size;
	rebind_table(rebinding, &object, DT_JMPREL, DT_PLTRELSZ);
	rebind_table(rebinding, &object, DT_RELA, DT_RELASZ);
	return 0;
}

void rt_redirect_calls(const void *address, const struct rt_redirection *all, size_t count)
{
	struct rebinding rebinding = { object_at(address), all, count };
	bool any = false;

	for (const struct rt_redirection *one = all; one < all + count; one++) {
		const Elf64_Sym *symbol = find_function(&rebinding.owner, one->name, NULL);

		if (!symbol)
			continue;
		*one->next = (void *)(rebinding.owner.bias + symbol->st_value);
		redefine(&rebinding.owner, one->name, *one->next, (uintptr_t)one->wrapper);
		any = true;
	}
	if (any)
		dl_iterate_phdr(rebind_object, &rebinding);
}
