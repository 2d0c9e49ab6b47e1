// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/elf_tables.h"

#include <sys/param.h>

#define MAX_DYNAMIC (64 << 10)
#define MAX_CHAIN (16 << 10) /* in bytes */

Elf_Data *rt_elf_dynamic(Elf *elf)
{
	GElf_Phdr header;

	if (!rt_elf_segment(elf, PT_DYNAMIC, &header))
		return NULL;
	return rt_elf_read(elf, header.p_vaddr, MIN(header.p_filesz, MAX_DYNAMIC), ELF_T_DYN);
}

uint64_t rt_elf_dynamic_value(Elf_Data *dynamic, int64_t tag)
{
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(dynamic, i, &entry) && entry.d_tag != DT_NULL; i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

struct rt_elf_table rt_elf_symtab(Elf *elf)
{
	struct rt_elf_table table = { .elf = elf };
	Elf_Scn *section = NULL, *names;
	GElf_Shdr header;

	do
		section = elf_nextscn(elf, section);
	while (section && (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB));
	names = section ? elf_getscn(elf, header.sh_link) : NULL;
	if (!gelf_getshdr(names, &header))
		return table;
	table.symbols = elf_getdata(section, NULL);
	if (!(header.sh_flags & SHF_COMPRESSED)) {
		table.names_offset = header.sh_offset;
		table.names_size = header.sh_size;
	} else if (elf_compress(names, 0, 0) > 0) {
		table.names = elf_getdata(names, NULL);
	}
	return table;
}

/* Returns how many of the words at @address it has found, up to @count. */
static size_t read_words(Elf *elf, uint64_t address, uint64_t count, const uint32_t **words)
{
	Elf_Data *data = address ? rt_elf_read(elf, address, 4 * count, ELF_T_WORD) : NULL;

	*words = data ? data->d_buf : NULL;
	return data ? data->d_size / 4 : 0;
}

/*
 * Only a hash table tells. GNU's has four words, a filter, the first symbol of each bucket, and a
 * word for each symbol from some one on, which is odd for the last of a bucket.
 */
static uint64_t count_symbols(Elf *elf, Elf_Data *dynamic)
{
	uint64_t address = rt_elf_dynamic_value(dynamic, DT_GNU_HASH), last = 0;
	const uint32_t *head, *words;
	size_t count;

	if (read_words(elf, rt_elf_dynamic_value(dynamic, DT_HASH), 2, &head) == 2)
		return head[1];
	if (read_words(elf, address, 4, &head) < 4)
		return 0;
	address += 16 + gelf_fsize(elf, ELF_T_ADDR, head[2], EV_CURRENT);
	for (count = read_words(elf, address, head[0], &words); count; count--)
		last = MAX(last, words[count - 1]);
	if (!last || last < head[1])
		return head[1];
	count = read_words(elf, address + 4 * (head[0] + last - head[1]), MAX_CHAIN / 4, &words);
	for (; count && !(*words & 1); count--, words++)
		last++;
	return last + 1;
}

struct rt_elf_table rt_elf_dynsym(Elf *elf)
{
	Elf_Data *dynamic = rt_elf_dynamic(elf);
	uint64_t size = gelf_fsize(elf, ELF_T_SYM, count_symbols(elf, dynamic), EV_CURRENT);
	struct rt_elf_table table = { .elf = elf };

	table.names_size =
		rt_elf_place(elf, rt_elf_dynamic_value(dynamic, DT_STRTAB),
			     rt_elf_dynamic_value(dynamic, DT_STRSZ), &table.names_offset);
	table.symbols = rt_elf_read(elf, rt_elf_dynamic_value(dynamic, DT_SYMTAB), size, ELF_T_SYM);
	return table;
}

const char *rt_elf_table_name(struct rt_elf_table *table, uint64_t offset)
{
	const Elf_Data *names = table->names;

	if (!names && offset < table->names_size)
		names = table->names = elf_getdata_rawchunk(
			table->elf, (int64_t)table->names_offset, table->names_size, ELF_T_BYTE);
	if (!names || !names->d_buf || offset >= names->d_size ||
	    ((const char *)names->d_buf)[names->d_size - 1])
		return "";
	return (const char *)names->d_buf + offset;
}
