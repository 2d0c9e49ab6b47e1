/* SPDX-License-Identifier: MIT */
/* What the profiler lends to `ringtrace symbolize`, as the command itself has no libelf. */
#pragma once

#include "user/protocol/resolver.h"

#define RT_ID_TEXT_SIZE 65

/* What an ELF file is good for. A debug file has the segments of its binary, but not their bytes.
 */
struct rt_elf_facts {
	char build_id[RT_ID_TEXT_SIZE];	 /* in hexadecimal, or "" */
	char shared_id[RT_ID_TEXT_SIZE]; /* of the file that dwz has moved parts into, or "" */
	uint64_t code_start, code_end;	 /* the addresses of its executable segments */
	uint64_t bias;			 /* with @has_code: @code_start less its offset */
	bool has_code, has_symbols, has_dwarf;
};

/* A function, by its offsets in the binary. @parameters may be "". The texts hold for the call. */
typedef void rt_found_function_fn(void *context, uint64_t start, uint64_t end, const char *name,
				  const char *parameters);

struct rt_afterwards_ops {
	/* Returns a descriptor and fills @facts; or -errno, also for what is no regular ELF file.
	 */
	int (*open)(const char *path, struct rt_elf_facts *facts);
	/* Likewise for the debug file that the binary @elf, which is at @path, leads to. */
	int (*open_linked)(int elf, const char *path, struct rt_elf_facts *facts);
	/* Tells of the function that holds each of @offsets, by the debug file or else the binary.
	 */
	void (*find_functions)(const struct rt_debug_files *files, const uint64_t *offsets,
			       size_t count, rt_found_function_fn *found, void *context);
	struct nt_schema (*symbol_schema)(void); /* of ProcessSymbol */
};

extern const struct rt_afterwards_ops rt_afterwards;
