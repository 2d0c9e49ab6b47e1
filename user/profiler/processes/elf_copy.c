// SPDX-License-Identifier: MIT
#include "user/profiler/processes/elf_copy.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/base/dict.h"
#include "user/base/system.h"
#include "user/profiler/symbols/elf_file.h"

#define MAX_COPY (64 << 20)
#define MAX_TEXT (1 << 20) /* of code, only the PLT is of use */
#define CHUNK (16 << 10)
#define MAX_DYNAMIC 256 /* entries */

bool rt_elf_head_read(union rt_elf_head *head, int fd, uint64_t offset)
{
	const Elf64_Ehdr *file = &head->file;

	memset(head, 0, sizeof(*head));
	return pread(fd, head, sizeof(*head), (off_t)offset) > 0 &&
	       !memcmp(file->e_ident, ELFMAG, SELFMAG) && file->e_ident[EI_CLASS] == ELFCLASS64 &&
	       file->e_machine == RT_ELF_MACHINE && file->e_phentsize == sizeof(Elf64_Phdr) &&
	       file->e_phoff % 8 == 0 && file->e_phoff < sizeof(*head) &&
	       file->e_phoff + file->e_phnum * sizeof(Elf64_Phdr) <= sizeof(*head);
}

static bool transfer(struct rt_elf_copy *copy, uint64_t to, int fd, uint64_t from, uint64_t size)
{
	char chunk[CHUNK];

	if (size > MAX_COPY - copy->size)
		return false;
	copy->size += size;
	for (ssize_t part; size; size -= part, from += part, to += part) {
		part = pread(fd, chunk, MIN(size, CHUNK), (off_t)from);
		if (part <= 0 || pwrite(copy->fd, chunk, part, (off_t)to) != part)
			return false;
		copy->hash = rt_hash(chunk, part, copy->hash);
	}
	return true;
}

/* In the file. UINT64_MAX if it is absurd. */
static uint64_t end_of_segments(const union rt_elf_head *head)
{
	uint64_t end = sizeof(head->file);

	rt_elf_head_each(segment, head)
	{
		if ((segment->p_offset | segment->p_filesz) > UINT32_MAX)
			return UINT64_MAX;
		end = MAX(end, segment->p_offset + segment->p_filesz);
	}
	return end;
}

static bool begin(struct rt_elf_copy *copy, uint64_t size)
{
	*copy = (struct rt_elf_copy){ .fd = size == UINT64_MAX ? -1 : rt_memory_file(size) };
	return copy->fd >= 0;
}

static bool drop_sections(const struct rt_elf_copy *copy, Elf64_Ehdr file)
{
	file.e_shoff = file.e_shnum = file.e_shstrndx = 0;
	return pwrite(copy->fd, &file, sizeof(file), 0) == sizeof(file);
}

static bool end(const struct rt_elf_copy *copy, bool whole)
{
	if (!whole)
		close(copy->fd);
	return whole;
}

/* The section headers come last. Debug information may make all up to them too much. */
bool rt_elf_copy_part(struct rt_elf_copy *copy, const union rt_elf_head *head, int fd,
		      uint64_t offset)
{
	uint64_t size = end_of_segments(head), sections = head->file.e_shnum * sizeof(Elf64_Shdr);
	bool fits = head->file.e_shoff < MAX_COPY - sections;

	if (fits)
		size = MAX(size, head->file.e_shoff + sections);
	return begin(copy, size) && end(copy, transfer(copy, 0, fd, offset, size) &&
						      (fits || drop_sections(copy, head->file)));
}

/* glibc adds the bias to the addresses in it. Other loaders leave them. */
static bool copy_dynamic(const struct rt_elf_copy *copy, const Elf64_Phdr *segment, int memory,
			 uint64_t bias)
{
	Elf64_Dyn entries[MAX_DYNAMIC];
	ssize_t size = pread(memory, entries, MIN(segment->p_filesz, sizeof(entries)),
			     (off_t)(bias + segment->p_vaddr));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++)
		if (entries[i].d_un.d_ptr >= bias && bias > UINT32_MAX)
			entries[i].d_un.d_ptr -= bias;
	return size >= 0 && pwrite(copy->fd, entries, size, (off_t)segment->p_offset) == size;
}

/* Code that shares its segment with the headers shares it with the tables too. */
static bool is_needed(const Elf64_Phdr *segment)
{
	if (segment->p_flags & PF_X)
		return !segment->p_offset || segment->p_filesz <= MAX_TEXT;
	return !(segment->p_flags & PF_W);
}

bool rt_elf_copy_loaded(struct rt_elf_copy *copy, const union rt_elf_head *head, int memory,
			uint64_t bias)
{
	bool whole = true;

	if (!begin(copy, end_of_segments(head)))
		return false;
	copy->loaded = true;
	rt_elf_head_each(segment, head)
	{
		if (whole && segment->p_type == PT_LOAD && is_needed(segment))
			whole = transfer(copy, segment->p_offset, memory, bias + segment->p_vaddr,
					 segment->p_filesz);
		else if (whole && segment->p_type == PT_DYNAMIC)
			whole = copy_dynamic(copy, segment, memory, bias);
	}
	return end(copy, whole && drop_sections(copy, head->file));
}
