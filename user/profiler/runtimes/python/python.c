// SPDX-License-Identifier: MIT
/* CPython, in a program or in libpython. bpf/python.h saves its frames. */
#include "user/unwind/python.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/utf16.h"
#include "user/profiler/runtimes/interpreter.h"
#include "user/profiler/runtimes/python/lines.h"
#include "user/profiler/symbols/elf_tables.h"

#define MAX_LOOP (1 << 20)
#define FIRST_ESCAPED 0xdc80 /* how Python keeps a path's bytes that are not UTF-8 */

/* From 3.10 it has a section of its own. Extension modules have "cpython" in their names. */
static bool may_be_python(Elf *elf, const char *path)
{
	return (strstr(basename(path), "python") && !strstr(basename(path), ".cpython-")) ||
	       rt_elf_find_section(elf, ".PyRuntime", &(GElf_Shdr){ 0 });
}

/* Returns the loop's symbol, whose size is 0 if there is none. */
static GElf_Sym read_exports(Elf *elf, struct rt_python_build *build)
{
	struct rt_elf_table table = rt_elf_dynsym(elf);
	GElf_Sym symbol, loop = { 0 };
	Elf_Data *version;

	for (int i = 0; gelf_getsym(table.symbols, i, &symbol); i++) {
		const char *name = rt_elf_table_name(&table, symbol.st_name);

		if (symbol.st_shndx == SHN_UNDEF)
			continue;
		if (!strcmp(name, "_PyEval_EvalFrameDefault"))
			loop = symbol;
		if (!strcmp(name, "Py_Version")) {
			version = rt_elf_read(elf, symbol.st_value, sizeof(uint64_t), ELF_T_BYTE);
			build->version = UINT64_MAX;
			if (version)
				memcpy(&build->version, version->d_buf, version->d_size);
		}
		build->from_3_9 |= !strcmp(name, "PyCMethod_New");
		build->from_3_10 |= !strcmp(name, "Py_NewRef");
		build->free_threaded |= !strcmp(name, "_Py_DecRefShared");
	}
	return loop;
}

/* As the kernel measures it. */
static uint64_t program_size(Elf *elf)
{
	uint64_t start = UINT64_MAX, end = 0;
	GElf_Phdr header;

	if (!rt_elf_segment(elf, PT_INTERP, &header))
		return 0;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == PT_LOAD && header.p_flags & PF_X) {
			start = MIN(start, header.p_vaddr);
			end = MAX(end, header.p_vaddr + header.p_filesz);
		}
	}
	return end - start;
}

static uint64_t offset_of(Elf *elf, uint64_t address)
{
	uint64_t offset;

	return address && rt_elf_place(elf, address, 1, &offset) ? offset : 0;
}

static bool recognize(Elf *elf, const char *path, struct rt_interpreter_file *file)
{
	struct rt_python_build build = { 0 };
	GElf_Sym loop = may_be_python(elf, path) ? read_exports(elf, &build) : (GElf_Sym){ 0 };
	Elf_Data *code = loop.st_size ? rt_elf_read(elf, loop.st_value, MIN(loop.st_size, MAX_LOOP),
						    ELF_T_BYTE)
				      : NULL;

	if (!code)
		return false;
	file->layout = gelf_getclass(elf) == ELFCLASS64 ? rt_python_layout(&build) : NULL;
	file->loop[0] = offset_of(elf, loop.st_value);
	file->loop[1] = offset_of(elf, rt_cold_part(code->d_buf, loop.st_value, code->d_size));
	file->program_size = program_size(elf);
	return true;
}

/* @text has room for twice @size and a terminator. False for a width that Python does not have. */
static bool to_utf8(char *text, const uint8_t *string, size_t size, unsigned width)
{
	*text = '\0';
	if (width != 1 && width != 2 && width != 4)
		return false;
	for (size_t at = 0; at + width <= size; at += width) {
		uint32_t point = 0;

		memcpy(&point, string + at, width);
		if (point - FIRST_ESCAPED < 128)
			*text++ = (char)point;
		else
			text = (char *)rt_encode_utf8((uint8_t *)text, point);
	}
	*text = '\0';
	return true;
}

/* Without its folders, unless it is one of those that every package has. */
static const char *short_path(const char *path)
{
	const char *name = basename(path), *slash;

	if (name == path || strncmp(name, "__", 2) != 0)
		return name;
	slash = memrchr(path, '/', name - 1 - path);
	return slash ? slash + 1 : path;
}

/* Much as Python names functions for perf. Many have one name, so the file is a part of it. */
static bool name_of(const struct rt_description *description, struct rt_function_name *name)
{
	char own[2 * RT_MAX_TEXT + 1];

	to_utf8(name->file, description->bytes + description->name_size, description->file_size,
		description->file_width);
	if (!to_utf8(own, description->bytes, description->name_size, description->name_width))
		return false;
	return snprintf(name->function, sizeof(name->function), "py::%s:%.1024s", own,
			short_path(name->file)) > 0;
}

const struct rt_interpreter rt_python_interpreter = {
	.runtime = RT_PYTHON,
	.name = "[python]",
	.known =
		"the releases of CPython 3.9 to 3.14 for x86-64, but not their free-threaded builds",
	.recognize = recognize,
	.name_of = name_of,
	.line_of = rt_python_line,
};
