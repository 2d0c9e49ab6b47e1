// SPDX-License-Identifier: MIT
#include "user/preload/alloc/redirect.h"

#include <string.h>

#include "user/base/got.h"

struct rebinding {
	struct rt_loaded_object owner;
	const struct rt_redirection *all;
	size_t count;
};

/* The first symbol in @name's chain of the object's hash table, or 0. */
static uint32_t chain_of(const struct rt_loaded_object *object, const char *name,
			 const uint32_t **hashes)
{
	const struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
		uint64_t filter[];
	} *table = rt_loaded_table(object, DT_GNU_HASH);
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
static Elf64_Sym *find_function(const struct rt_loaded_object *object, const char *name,
				const void *address)
{
	Elf64_Sym *symbols = rt_loaded_table(object, DT_SYMTAB);
	const char *names = rt_loaded_table(object, DT_STRTAB);
	const uint32_t *hashes = NULL;

	for (uint32_t i = chain_of(object, name, &hashes); i; i = hashes[i] & 1 ? 0 : i + 1)
		if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx &&
		    !strcmp(names + symbols[i].st_name, name) &&
		    (!address || object->bias + symbols[i].st_value == (uintptr_t)address))
			return &symbols[i];
	return NULL;
}

/* In each version of the symbol. */
static void redefine(const struct rt_loaded_object *object, const char *name, void *next,
		     uintptr_t wrapper)
{
	for (Elf64_Sym *symbol, *last = NULL;
	     (symbol = find_function(object, name, next)) && symbol != last; last = symbol)
		rt_loaded_write(object, &symbol->st_value, wrapper - object->bias);
}

void rt_redirect_lookups(const char *name, void *next)
{
	struct rt_loaded_object ours = rt_loaded_at(redefine), owner = rt_loaded_at(next);
	const Elf64_Sym *wrapper = find_function(&ours, name, NULL);

	if (wrapper)
		redefine(&owner, name, next, ours.bias + wrapper->st_value);
}

/* The owner's calls of itself are bound past the wrappers, or a block would count twice. */
static void rebind(const struct rt_got_slot *slot, void *context)
{
	const struct rebinding *rebinding = context;
	bool own = slot->object.segments == rebinding->owner.segments;

	if (own ? !slot->is_call : !rt_loaded_holds(&rebinding->owner, *slot->word))
		return;
	for (size_t i = 0; i < rebinding->count; i++) {
		const struct rt_redirection *one = &rebinding->all[i];

		if (*one->next && !strcmp(one->name, slot->name))
			rt_loaded_write(&slot->object, slot->word,
					(uintptr_t)(own ? *one->next : one->wrapper));
	}
}

void rt_redirect_calls(const void *address, const struct rt_redirection *all, size_t count)
{
	struct rebinding rebinding = { rt_loaded_at(address), all, count };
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
		rt_got_walk(rebind, &rebinding);
}
