/* SPDX-License-Identifier: MIT */
/*
 * Makes a plain ELF file, in memory, of one that is part of another file or is only in a process.
 * Nothing after this has to know where a module came from.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

/* An ELF file's start, which has its program headers. */
union rt_elf_head {
	Elf64_Ehdr file;
	uint8_t bytes[4096];
};

struct rt_elf_copy {
	int fd;
	bool loaded;   /* from a process, and not from a file */
	uint64_t size; /* of the memory that it takes */
	uint64_t hash; /* equal for copies of the same */
};

/* False unless the ELF file of a program or a library for this machine starts at @offset. */
bool rt_elf_head_read(union rt_elf_head *head, int fd, uint64_t offset);

#define rt_elf_head_each(segment, head)                                                        \
	for (const Elf64_Phdr *segment = (const void *)((head)->bytes + (head)->file.e_phoff), \
			      *end_ = segment + (head)->file.e_phnum;                          \
	     segment < end_; segment++)

/* Of the one with @head, at @offset in the file @fd. False if it is too large, or on an error. */
bool rt_elf_copy_part(struct rt_elf_copy *copy, const union rt_elf_head *head, int fd,
		      uint64_t offset);
/*
 * Of one that is loaded with @bias in the process whose @memory is open. That has call frame
 * information and exported names, but no .symtab. Of what can be written, only the dynamic segment
 * is read.
 */
bool rt_elf_copy_loaded(struct rt_elf_copy *copy, const union rt_elf_head *head, int memory,
			uint64_t bias);
