/* SPDX-License-Identifier: MIT */
/*
 * A runtime whose frames are not native ones. Samplers save those as bpf/interpreted.h has them;
 * this is what the rest of the profiler needs to know. interpreters.c lists them all.
 */
#pragma once

#include "bpf/interpreted.h"
#include "bpf/python_layout.h"
#include "user/profiler/symbols/elf_file.h"

/* What a file has of an interpreter. Zeros for any other. */
struct rt_interpreter_file {
	const struct rt_interpreter *interpreter;
	const struct rt_python_layout *layout; /* for the BPF program; NULL in an unknown version */
	uint64_t loop[2];      /* an offset in each part of the function that runs frames, or 0 */
	uint64_t program_size; /* from its code's start to the end, if it is no library; or 0 */
};

struct rt_function_name {
	char function[RT_SYMBOL_NAME_SIZE];
	char file[RT_SYMBOL_NAME_SIZE];
};

struct rt_interpreter {
	enum rt_runtime runtime;
	const char *name;  /* of its frames' module, and of the frames that are unknown */
	const char *known; /* the versions, to complete "ringtrace knows" */
	/* Asked about every ELF file, so it refuses quickly. Sets all but the first field. */
	bool (*recognize)(Elf *elf, const char *path, struct rt_interpreter_file *file);
	/* These trust nothing in a description but its sizes. */
	bool (*name_of)(const struct rt_description *description, struct rt_function_name *name);
	/* 0 if it has none. */
	uint32_t (*line_of)(const struct rt_description *description, uint32_t place);
};

extern const struct rt_interpreter rt_python_interpreter;

/* NULL if no runtime has such addresses. */
const struct rt_interpreter *rt_interpreter_at(uint64_t address);
void rt_interpreter_recognize(int fd, const char *path, struct rt_interpreter_file *file);
