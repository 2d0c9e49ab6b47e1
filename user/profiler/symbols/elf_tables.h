/* SPDX-License-Identifier: MIT */
/* An ELF file's symbol tables, and what its dynamic segment says. That needs no section headers. */
#pragma once

#include "user/profiler/symbols/elf_file.h"

/* It points into its file, and is empty if @symbols is NULL. */
struct rt_elf_table {
	Elf *elf;
	Elf_Data *symbols;
	Elf_Data *names;		   /* read when the first is needed */
	uint64_t names_offset, names_size; /* in the file; zeros if they are compressed */
};

struct rt_elf_table rt_elf_symtab(Elf *elf);
struct rt_elf_table rt_elf_dynsym(Elf *elf);
/* "" if there is none at @offset. */
const char *rt_elf_table_name(struct rt_elf_table *table, uint64_t offset);

/* The entries of the dynamic segment, or NULL. */
Elf_Data *rt_elf_dynamic(Elf *elf);
/* That of the first entry with @tag, or 0. */
uint64_t rt_elf_dynamic_value(Elf_Data *dynamic, int64_t tag);
