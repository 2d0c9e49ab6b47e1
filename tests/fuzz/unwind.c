// SPDX-License-Identifier: MIT
/*
 * Call frame information to rows, and steps by those rows. An input is an ELF file, or else a limit
 * of rows and five parts: .eh_frame, .debug_frame, .eh_frame_hdr, code, registers with a stack.
 */
#include <elf.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/unwind.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/file_rows.h"
#include "user/unwind/instructions.h"

#define CODE 0x10000 /* the address of the file's first byte */
#define CODE_SIZE 0x10000
#define STACK 0x7000
#define MANY_ROWS 4096
#define MAX_STEPS 32

enum {
	EH_FRAME,
	DEBUG_FRAME,
	INDEX,
	INSTRUCTIONS,
	SECTIONS
};

RT_STEP_INLINE bool rt_unwind_read(void *memory, __u64 address, __u64 *word)
{
	struct fuzz_input stack = *(struct fuzz_input *)memory;

	fuzz_take(&stack, address - STACK);
	if (stack.size < sizeof(*word))
		return false;
	*word = fuzz_uint(&stack, sizeof(*word));
	return true;
}

static void check_table(const struct rt_unwind_table *table, size_t limit)
{
	uint32_t last = RT_RULE_NONE;

	require(table->count <= limit);
	for (size_t i = 0; i < table->count; last = table->rows[i++].rule) {
		const struct rt_unwind_row *row = &table->rows[i];

		require(!i || row[-1].offset < row->offset);
		require(row->rule != last || (table->cut && i + 1 == table->count));
		require(rt_unwind_lookup(table, row->offset) == row->rule);
	}
	require(last == (table->cut ? RT_RULE_UNSUPPORTED : RT_RULE_NONE));
}

/* Whether some function of @section has @rule at @address, as a thread finds for its own stack. */
static bool is_described(const struct rt_cfi_section *section, uint64_t address, uint32_t rule)
{
	struct rt_cfi_run run;
	size_t offset = 0;

	do {
		uint32_t found = RT_RULE_NONE;

		if (!rt_cfi_function(section, offset, &run.function) || address >= run.function.end)
			continue;
		for (rt_cfi_start(&run); run.address <= address;)
			found = rt_cfi_next(&run);
		if (found == rule)
			return true;
	} while ((offset = rt_cfi_skip(section, offset)));
	return false;
}

static void check_rule(const struct rt_unwind_input *input, const struct rt_unwind_row *row)
{
	const struct rt_cfi_section *code = &input->code;

	require(row->rule == RT_RULE_NONE ||
		is_described(&input->sections[EH_FRAME], CODE + row->offset, row->rule) ||
		is_described(&input->sections[DEBUG_FRAME], CODE + row->offset, row->rule) ||
		rt_rule_by_instructions(code->data, code->size, row->offset) == row->rule);
}

static bool step(struct rt_registers *registers, uint32_t rule, struct fuzz_input stack)
{
	struct rt_registers before = *registers;

	if (rt_unwind_step(registers, rule, &stack) != RT_STEP_CALLER) {
		require(!memcmp(registers, &before, sizeof(before)));
		return false;
	}
	require(registers->pc >= RT_LOWEST_CODE && registers->pc < RT_ADDRESS_LIMIT);
	require(registers->sp >= before.sp || rule == RT_RULE_SIGNAL ||
		before.sp >= RT_ADDRESS_LIMIT);
	return true;
}

static void walk(const struct rt_unwind_table *table, struct fuzz_input state)
{
	struct rt_registers first = { 0 }, registers;
	struct fuzz_input given = fuzz_take(&state, sizeof(first));

	memcpy(&first, given.data, given.size);
	first.exact &= 1;
	for (size_t i = 0; i < table->count; i++) {
		registers = first;
		step(&registers, table->rows[i].rule, state);
	}
	registers = first;
	for (int i = 0; i < MAX_STEPS; i++)
		if (!step(&registers, rt_unwind_lookup(table, rt_unwind_address(&registers) - CODE),
			  state))
			break;
}

static void compile_sections(struct fuzz_input bytes)
{
	struct rt_unwind_input input = { .segments = { { CODE, 0, CODE_SIZE } } };
	size_t limit = fuzz_uint(&bytes, 1) ?: MANY_ROWS;
	struct rt_cfi_section sections[SECTIONS];
	struct rt_unwind_table table;

	for (int i = 0; i < SECTIONS; i++) {
		struct fuzz_input part = fuzz_part(&bytes);

		sections[i] = (struct rt_cfi_section){ fuzz_copy(part), part.size, CODE,
						       i == DEBUG_FRAME };
	}
	memcpy(input.sections, sections, sizeof(input.sections));
	input.code = sections[INSTRUCTIONS];
	require(!rt_unwind_compile(&table, &input, limit));
	check_table(&table, limit);
	if (table.count > table.cut)
		check_rule(&input, &table.rows[bytes.size % (table.count - table.cut)]);
	rt_cfi_indexed_section(&sections[INDEX]);
	rt_cfi_function(&sections[EH_FRAME], rt_cfi_search(&sections[INDEX], CODE + 0x110) - CODE,
			&(struct rt_cfi_function){ 0 });
	walk(&table, fuzz_part(&bytes));
	rt_unwind_table_free(&table);
	for (int i = 0; i < SECTIONS; i++)
		free((void *)sections[i].data);
}

static void compile_file(struct fuzz_input file)
{
	struct rt_unwind_table table;
	int fd = memfd_create("elf", 0), err;

	require(write(fd, file.data, file.size) == (ssize_t)file.size);
	err = file_rows(&table, fd, MANY_ROWS, true);
	close(fd);
	require(!err || (err == -ENOEXEC && !table.count));
	check_table(&table, MANY_ROWS);
	rt_unwind_table_free(&table);
}

void fuzz_one(struct fuzz_input input)
{
	if (input.size >= SELFMAG && !memcmp(input.data, ELFMAG, SELFMAG))
		compile_file(input);
	else
		compile_sections(input);
}

#define BYTES(text)                                       \
	{                                                 \
		(const uint8_t *)(text), sizeof(text) - 1 \
	}

static void put_entry(struct rt_buffer *section, uint32_t id, struct fuzz_input head,
		      struct fuzz_input instructions)
{
	rt_put_uint(section, sizeof(id) + head.size + instructions.size, 4);
	rt_put_uint(section, id, sizeof(id));
	rt_put(section, head.data, head.size);
	rt_put(section, instructions.data, instructions.size);
}

/* One function of 0x40 bytes: at CODE + 0x100, or in .debug_frame at CODE + 0x200. */
static void put_section(struct rt_buffer *seed, bool debug, struct fuzz_input instructions)
{
	static const struct fuzz_input common[] = { BYTES("\1zR\0\1\x78\x10\1\3"),
						    BYTES("\4\0\10\0\1\x78\x10") };
	static const struct fuzz_input range[] = { BYTES("\0\1\1\0\x40\0\0\0\0"),
						   BYTES("\0\2\1\0\0\0\0\0\x40\0\0\0\0\0\0\0") };
	size_t begin = rt_begin_sized(seed);

	put_entry(seed, -debug, common[debug], (struct fuzz_input)BYTES("\x0c\7\10\x90\1"));
	put_entry(seed, debug ? 0 : seed->size - begin + 4, range[debug], instructions);
	rt_end_sized(seed, begin);
}

static void seed_function(struct fuzz_input instructions)
{
	static const int32_t index[] = { 0x3b031b01, -4, 1, 0x100, 22 };
	static const char clone[] = "\x0f\x05\x48\x85\xc0\x7c\x13\x74\x01\xc3\0\0\xff\x25\0\0";
	struct {
		struct rt_registers registers;
		uint64_t stack[24];
	} state = { { .pc = CODE + 0x110, .sp = STACK, .fp = STACK + 16, .exact = 1 },
		    { CODE + 0x210, CODE + 0x210, STACK + 32, CODE + 0x400, 0, CODE + 0x400 } };
	struct rt_buffer seed = { 0 };

	rt_put_uint(&seed, 0, 1);
	put_section(&seed, false, instructions);
	put_section(&seed, true, instructions);
	fuzz_put_part(&seed, index, sizeof(index));
	fuzz_put_part(&seed, clone, sizeof(clone) - 1);
	fuzz_put_part(&seed, &state, sizeof(state));
	fuzz_seed(&seed);
}

void fuzz_make_seeds(void)
{
	static const struct fuzz_input functions[] = {
		/* A frame pointer; a PLT; a signal frame; a realigned stack; vfork; an entry point.
		 */
		BYTES("\x41\x0e\x10\x86\2\x43\x0d\6\x83\3\x50\x0a\x0c\7\10\x41\x0b"),
		BYTES("\x0f\x0b\x77\10\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22"),
		BYTES("\x0f\4\x77\xa0\1\6\x10\x10\3\x77\xa8\1"),
		BYTES("\x0c\x0a\0\x44\x10\6\2\x76\0\x0f\3\x76\x78\6"),
		BYTES("\x0e\0\x09\x10\5"),
		BYTES("\7\x10"),
	};
	const Elf64_Ehdr *vdso = (void *)getauxval(AT_SYSINFO_EHDR);
	struct rt_buffer seed = { 0 };

	for (size_t i = 0; i < COUNT(functions); i++)
		seed_function(functions[i]);
	rt_put(&seed, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
	fuzz_seed(&seed);
}
