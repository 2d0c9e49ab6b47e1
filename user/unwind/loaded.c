// SPDX-License-Identifier: MIT
#include "user/unwind/loaded.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "user/base/dict.h"
#include "user/unwind/cfi.h"
#include "user/unwind/stubs.h"

static bool is_program(const struct link_map *map)
{
	return !map->l_prev && !*map->l_name;
}

/* The dynamic linker is listed after the program, and before all that dlopen() adds. */
static bool is_permanent(const struct link_map *map)
{
	static const struct link_map *linker;
	const struct link_map *before = __atomic_load_n(&linker, __ATOMIC_RELAXED);
	struct dl_find_object found;

	if (!before && !_dl_find_object((void *)getauxval(AT_BASE), &found))
		__atomic_store_n(&linker, before = found.dlfo_link_map, __ATOMIC_RELAXED);
	while (before && before != map)
		before = before->l_prev;
	return before || is_program(map);
}

/* A program's segments may be reported one by one, so its start need not be its header. */
static void find_segments(struct rt_object *object, const struct link_map *map)
{
	const Elf64_Ehdr *header = (void *)object->start;

	if (is_program(map)) {
		object->segments = (void *)getauxval(AT_PHDR);
		object->segment_count = getauxval(AT_PHNUM);
	} else if (!memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_phoff < RT_PROBED_SIZE &&
		   header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) <= RT_PROBED_SIZE) {
		object->header = header;
		object->segments = (void *)(object->start + header->e_phoff);
		object->segment_count = header->e_phnum;
	}
}

const Elf64_Phdr *rt_object_segment(const struct rt_object *object, uint64_t address,
				    unsigned flags)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & flags) == flags &&
		    address - object->bias - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

/* The bytes from @address to the end of its segment, if that is readable. */
static struct rt_cfi_section bytes_from(const struct rt_object *object, uint64_t address)
{
	const Elf64_Phdr *segment = rt_object_segment(object, address, PF_R);

	if (!segment)
		return (struct rt_cfi_section){ 0 };
	return (struct rt_cfi_section){ (void *)address,
					object->bias + segment->p_vaddr + segment->p_filesz -
						address,
					address, false };
}

/* The start of the build id among @notes, or 0. */
static uint64_t build_id(struct rt_cfi_section notes, uint64_t size)
{
	Elf64_Nhdr note;
	uint64_t id, at = 0;

	for (size = size < notes.size ? size : notes.size; at + sizeof(note) + 4 + 8 <= size;) {
		memcpy(&note, notes.data + at, sizeof(note));
		memcpy(&id, notes.data + at + sizeof(note) + 4, sizeof(id));
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && note.n_descsz >= 8)
			return id;
		at += sizeof(note) + (note.n_namesz + 3ULL) / 4 * 4 +
		      (note.n_descsz + 3ULL) / 4 * 4;
	}
	return 0;
}

static uint64_t find_build_id(const struct rt_object *object)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];
		uint64_t id;

		if (segment->p_type != PT_NOTE)
			continue;
		id = build_id(bytes_from(object, object->bias + segment->p_vaddr),
			      segment->p_filesz);
		if (id)
			return id;
	}
	return 0;
}

/* Two libraries can have one build id, as when the linker is given it. */
static uint64_t identity(const struct rt_object *object)
{
	if (!object->build_id)
		return RT_NAMELESS;
	return rt_hash(object->name, strlen(object->name),
		       object->build_id ^ (object->index + object->bias) << 16);
}

bool rt_object_find(struct rt_object *object, uint64_t address)
{
	struct dl_find_object found;

	if (_dl_find_object((void *)address, &found))
		return false;
	*object = (struct rt_object){
		.start = (uintptr_t)found.dlfo_map_start,
		.size = (char *)found.dlfo_map_end - (char *)found.dlfo_map_start,
		.identity = RT_PERMANENT,
		.name = found.dlfo_link_map->l_name,
		.bias = found.dlfo_link_map->l_addr,
		.index = (uintptr_t)found.dlfo_eh_frame,
	};
	find_segments(object, found.dlfo_link_map);
	if (!is_permanent(found.dlfo_link_map)) {
		object->build_id = find_build_id(object);
		object->identity = identity(object);
	}
	return true;
}

/* @function points at @section. */
static bool find_function(const struct rt_object *object, uint64_t address,
			  struct rt_cfi_section *section, struct rt_cfi_function *function)
{
	struct rt_cfi_section index = bytes_from(object, object->index);

	if (!index.size)
		return false;
	*section = bytes_from(object, rt_cfi_indexed_section(&index));
	return section->size &&
	       rt_cfi_function(section, rt_cfi_search(&index, address) - section->address,
			       function) &&
	       address >= function->start && address < function->end;
}

struct rt_range rt_object_function(const struct rt_object *object, uint64_t address)
{
	struct rt_cfi_function function;
	struct rt_cfi_section section;

	if (!find_function(object, address, &section, &function))
		return (struct rt_range){ 0 };
	return (struct rt_range){ function.start, function.end - function.start };
}

static uint32_t cfi_rule(const struct rt_object *object, uint64_t address)
{
	struct rt_cfi_section section;
	struct rt_cfi_run run;
	uint32_t rule;

	if (!find_function(object, address, &section, &run.function))
		return RT_RULE_NONE;
	rt_cfi_start(&run);
	do
		rule = rt_cfi_next(&run);
	while (run.address <= address);
	return rule;
}

static bool in_loader_entry(const struct rt_object *object, uint64_t address)
{
	uint64_t entry = object->header ? object->bias + object->header->e_entry : 0;
	struct rt_cfi_section code = bytes_from(object, entry);

	return address - entry < rt_loader_entry_size(code.data, code.size);
}

uint32_t rt_object_rule(const struct rt_object *object, uint64_t address)
{
	uint32_t rule = cfi_rule(object, address);

	return rule == RT_RULE_NONE && in_loader_entry(object, address) ? RT_RULE_END : rule;
}
