// SPDX-License-Identifier: MIT
/* Unwind rows and the step function, against libdw's reading of the same CFI. */
#define SUITE "unwind"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bpf/unwind.h"
#include "tests/unit/file_rows.h"
#include "tests/unit/suite.h"
#include "user/unwind/instructions.h"

#define NO_LIMIT SIZE_MAX
#define STACK 0x7ff000000000

struct file {
	uint8_t *bytes;
	size_t size;
	Elf *elf;
	GElf_Phdr code;
};

/* Every word is readable, differs from its neighbours, and passes for code and for a frame. */
static uint64_t word_at(uint64_t address)
{
	return STACK + (1 << 26) + (next_random(&address) & 0xffffff0);
}

/* @memory is NULL, or points at the one address that cannot be read. */
RT_STEP_INLINE bool rt_unwind_read(void *memory, __u64 address, __u64 *word)
{
	*word = word_at(address);
	return !memory || address != *(uint64_t *)memory;
}

static uint64_t register_value(unsigned number, uint64_t pc)
{
	if (!RT_AARCH64 && number == 16)
		return pc;
	return number == RT_DWARF_SP ? STACK : STACK + (1 << 20) * (number + 1ULL);
}

static struct rt_registers registers_at(uint64_t pc)
{
	static const unsigned scratch[] = { 0, 5, 9, 10, 11 };
	struct rt_registers registers = { pc, STACK, register_value(RT_DWARF_FP, pc),
					  register_value(RT_AARCH64 ? 30 : RT_DWARF_RBX, pc),
					  .exact = true };

	for (size_t i = 0; i < RT_SCRATCH_COUNT; i++)
		registers.scratch[i] = register_value(scratch[i], pc);
	return registers;
}

static uint64_t combine(unsigned atom, uint64_t a, uint64_t b)
{
	ck_assert(atom == DW_OP_plus || atom == DW_OP_and || atom == DW_OP_ge || atom == DW_OP_shl);
	return atom == DW_OP_plus  ? a + b
	       : atom == DW_OP_and ? a & b
	       : atom == DW_OP_ge  ? a >= b
				   : a << (b & 63);
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count, uint64_t pc, uint64_t cfa)
{
	uint64_t stack[16] = { 0 }, *top = stack + 4;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa)
			*++top = cfa;
		else if (op->atom == DW_OP_bregx)
			*++top = register_value(op->number, pc) + op->number2;
		else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
			*++top = register_value(op->atom - DW_OP_breg0, pc) + op->number;
		else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
			*++top = op->atom - DW_OP_lit0;
		else if (op->atom == DW_OP_plus_uconst)
			*top += op->number;
		else if (op->atom == DW_OP_deref)
			*top = word_at(*top);
		else
			top--, *top = combine(op->atom, top[0], top[1]);
	}
	return *top;
}

/* The caller's value of a register. */
static uint64_t restored(Dwarf_Frame *frame, int number, uint64_t pc, uint64_t cfa)
{
	Dwarf_Op room[3], *ops;
	size_t count;
	uint64_t address;

	ck_assert(!dwarf_frame_register(frame, number, room, &ops, &count));
	if (!count)
		return register_value(number, pc);
	if (ops->atom == DW_OP_regx)
		return register_value(ops->number, pc);
	address = evaluate(ops, count, pc, cfa);
	return address < STACK ? register_value(number, pc) : word_at(address);
}

/* Returns false if the rule gives up, on the frame or on a register. */
static bool check_rule(Dwarf_Frame *frame, uint64_t pc, uint32_t rule)
{
	struct rt_registers ours = registers_at(pc);
	enum rt_step step = rt_unwind_step(&ours, rule, NULL);
	Dwarf_Op room[3], *ops;
	size_t count;
	bool signal;
	int column = dwarf_frame_info(frame, NULL, NULL, &signal);
	uint64_t cfa, fp, caller;

	ck_assert_msg(rule != RT_RULE_NONE, "no row at %lx", pc);
	if (step == RT_STEP_END) {
		ck_assert(!dwarf_frame_register(frame, column, room, &ops, &count) && !count &&
			  ops);
		return true;
	}
	if (step != RT_STEP_CALLER)
		return false;
	ck_assert(!dwarf_frame_cfa(frame, &ops, &count));
	cfa = evaluate(ops, count, pc, 0);
	fp = restored(frame, RT_DWARF_FP, pc, cfa);
	caller = restored(frame, column, pc, cfa);
	/* vfork's CFI names rdi even after it is back on the stack. */
	if (!RT_AARCH64 && caller == register_value(5, pc) && cfa > STACK)
		caller = word_at(STACK);
	if (ours.sp != cfa || ours.pc != caller || ours.exact != signal ||
	    (ours.fp && ours.fp != fp) ||
	    (!RT_AARCH64 && ours.extra && ours.extra != restored(frame, RT_DWARF_RBX, pc, cfa)))
		ck_abort_msg("rule %x at %lx leads elsewhere", rule, pc);
	return ours.fp;
}

static struct file parse(const void *bytes, size_t size)
{
	struct file file = { .bytes = memcpy(malloc(size), bytes, size), .size = size };

	elf_version(EV_CURRENT);
	file.elf = elf_memory((char *)file.bytes, size);
	for (int i = 0; gelf_getphdr(file.elf, i, &file.code) && !(file.code.p_flags & PF_X);)
		i++;
	return file;
}

static struct file load(const char *path)
{
	int fd = open(path, O_RDONLY);
	struct stat status;
	struct file file;
	void *bytes;

	ck_assert_msg(!fstat(fd, &status), "cannot open %s", path);
	bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	file = parse(bytes, status.st_size);
	munmap(bytes, status.st_size);
	close(fd);
	return file;
}

static struct file load_library(const char *name)
{
	struct link_map *map;
	void *library = dlopen(name, RTLD_LAZY);

	ck_assert_msg(library && !dlinfo(library, RTLD_DI_LINKMAP, &map), "%s", dlerror());
	return load(map->l_name);
}

/* From tests/unwind. */
static struct file load_built(const char *name)
{
	char program[PATH_MAX], path[2 * PATH_MAX];

	ck_assert_ptr_nonnull(realpath("/proc/self/exe", program));
	*strrchr(program, '/') = '\0';
	snprintf(path, sizeof(path), "%s/unwind/%s", program, name);
	return load(path);
}

static void unload(struct file *file)
{
	elf_end(file->elf);
	free(file->bytes);
}

static int compile_as(struct rt_unwind_table *table, const void *bytes, size_t size, size_t limit,
		      bool vdso)
{
	int fd = memfd_create("elf", 0), err;

	ck_assert_int_eq(write(fd, bytes, size), size);
	err = file_rows(table, fd, limit, vdso);
	close(fd);
	for (size_t i = 1; i < table->count; i++)
		if (table->rows[i - 1].offset >= table->rows[i].offset ||
		    (table->rows[i - 1].rule == table->rows[i].rule && !table->cut))
			ck_abort_msg("row %zu is out of order, or repeats a rule", i);
	return err;
}

static int compile(struct rt_unwind_table *table, const void *bytes, size_t size, size_t limit)
{
	return compile_as(table, bytes, size, limit, false);
}

static struct rt_unwind_table rows_of(const struct file *file, size_t limit)
{
	struct rt_unwind_table table;

	ck_assert_int_eq(compile(&table, file->bytes, file->size, limit), 0);
	return table;
}

struct outcome {
	size_t right, given_up;
};

/* Where libdw has no frame, only the rules of stubs may stand. */
static void check_address(Dwarf_CFI *cfi, uint64_t pc, uint32_t rule, struct outcome *outcome)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(cfi, pc, &frame)) {
		if (rule && rule != RT_RULE_ENTRY && RT_RULE_KIND(rule) != RT_KIND_SPECIAL)
			ck_abort_msg("rule %x at %lx, which has no CFI", rule, pc);
		return;
	}
	++*(check_rule(frame, pc, rule) ? &outcome->right : &outcome->given_up);
	free(frame);
}

/* Both sides of about @wanted rows' starts, and of every row that is of a rare kind. */
static struct outcome check_rows(const struct file *file, Dwarf_CFI *cfi, size_t wanted)
{
	struct rt_unwind_table table = rows_of(file, NO_LIMIT);
	struct outcome outcome = { 0 };

	for (size_t i = 0; i < table.count; i++) {
		uint64_t offset = table.rows[i].offset, rule = table.rows[i].rule;
		uint64_t pc = offset - file->code.p_offset + file->code.p_vaddr;
		int span = RT_RULE_KIND(rule) == RT_KIND_PLT ? 16 : 1;

		if (i % (table.count / wanted + 1) &&
		    (RT_RULE_KIND(rule) == RT_KIND_SP || rule == RT_RULE_NONE))
			continue;
		for (int near = -1; near < span; near++)
			check_address(cfi, pc + near, rt_unwind_lookup(&table, offset + near),
				      &outcome);
	}
	rt_unwind_table_free(&table);
	return outcome;
}

static void check_eh_frame(struct file file, size_t least)
{
	Dwarf_CFI *cfi = dwarf_getcfi_elf(file.elf);
	struct outcome outcome = check_rows(&file, cfi, 4000);

	ck_assert_uint_ge(outcome.right, least);
	ck_assert_uint_le(outcome.given_up, outcome.right / 50);
	dwarf_cfi_end(cfi);
	unload(&file);
}

TEST(rows_of_the_c_library_lead_where_libdw_does)
{
	check_eh_frame(load_library("libc.so.6"), 2000);
	check_eh_frame(load_library(RT_AARCH64 ? "ld-linux-aarch64.so.1" : "ld-linux-x86-64.so.2"),
		       1000);
}

TEST(rows_of_other_libraries_lead_where_libdw_does)
{
	check_eh_frame(load_library("libdw.so.1"), 2000);
	if (!RT_AARCH64)
		check_eh_frame(load_library("libcrypto.so.3"), 2000);
}

TEST(a_compressed_debug_frame_gives_rows)
{
	struct file file = load_built("debug-frame.so"), copy = parse(file.bytes, file.size);
	Dwarf *dwarf = dwarf_begin_elf(copy.elf, DWARF_C_READ, NULL);
	struct rt_unwind_table table = rows_of(&file, NO_LIMIT);
	struct outcome outcome = { 0 };

	for (uint64_t at = 0; at < file.code.p_filesz; at++) {
		Dwarf_Frame *frame;

		if (dwarf_cfi_addrframe(dwarf_getcfi(dwarf), file.code.p_vaddr + at, &frame))
			continue;
		outcome.right += check_rule(frame, file.code.p_vaddr + at,
					    rt_unwind_lookup(&table, file.code.p_offset + at));
		free(frame);
	}
	ck_assert_uint_ge(outcome.right, 12);
	rt_unwind_table_free(&table);
	dwarf_end(dwarf);
	unload(&copy);
	unload(&file);
}

TEST(a_file_needs_no_section_headers)
{
	struct file file = load_library("libdw.so.1");
	Elf64_Ehdr *header = (void *)file.bytes;

	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	check_eh_frame(parse(file.bytes, file.size), 2000);
	unload(&file);
}

TEST(the_dynamic_linkers_entry_point_ends_a_stack)
{
	struct file file =
		load_library(RT_AARCH64 ? "ld-linux-aarch64.so.1" : "ld-linux-x86-64.so.2");
	struct rt_unwind_table table = rows_of(&file, NO_LIMIT);
	uint64_t entry =
		((Elf64_Ehdr *)file.bytes)->e_entry - file.code.p_vaddr + file.code.p_offset;

	/* It calls the linker proper, and then the libraries' constructors. */
	for (uint64_t at = 7; at < 56; at++)
		ck_assert_uint_eq(rt_unwind_lookup(&table, entry + at), RT_RULE_END);
	rt_unwind_table_free(&table);
	unload(&file);
}

TEST(code_past_the_limit_on_rows_breaks_a_stack)
{
	struct file file = load_library("libdw.so.1");
	struct rt_unwind_table all = rows_of(&file, NO_LIMIT), few = rows_of(&file, 100);

	ck_assert(!all.cut && few.cut && few.count == 100);
	ck_assert_mem_eq(all.rows, few.rows, 99 * sizeof(*all.rows));
	ck_assert_uint_eq(rt_unwind_lookup(&few, all.rows[500].offset), RT_RULE_UNSUPPORTED);
	rt_unwind_table_free(&all);
	rt_unwind_table_free(&few);
	unload(&file);
}

TEST(a_step_that_cannot_read_leaves_the_registers)
{
	const struct rt_registers before = registers_at(0x401000);
	const struct {
		uint32_t rule;
		uint64_t missing;
	} cases[] = {
		{ RT_RULE_SIGNAL, STACK + 8 * RT_SIGNAL_PC },
		{ RT_RULE(RT_KIND_SP, RT_AARCH64 ? 1 : 2, RT_AARCH64, 64 / RT_SIZE_UNIT),
		  STACK + 48 },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		struct rt_registers registers = before;

		ck_assert_int_eq(
			rt_unwind_step(&registers, cases[i].rule, (void *)&cases[i].missing),
			RT_STEP_UNREADABLE);
		ck_assert_mem_eq(&registers, &before, sizeof(before));
		ck_assert_int_eq(rt_unwind_step(&registers, cases[i].rule, NULL), RT_STEP_CALLER);
	}
}

TEST(a_null_frame_pointer_ends_only_a_chain)
{
	struct rt_registers registers = { .pc = 0x401000, .sp = STACK };

	ck_assert_int_eq(rt_unwind_step(&registers, RT_RULE_NONE, NULL), RT_STEP_BROKEN);
	registers.chained = true;
	ck_assert_int_eq(rt_unwind_step(&registers, RT_RULE_NONE, NULL), RT_STEP_END);
}

static GElf_Shdr section_named(const struct file *file, const char *name)
{
	GElf_Shdr header = { 0 };
	size_t names;

	elf_getshdrstrndx(file->elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (!strcmp(elf_strptr(file->elf, names, gelf_getshdr(section, &header)->sh_name),
			    name))
			return header;
	ck_abort_msg("no %s", name);
}

TEST(a_plt_without_cfi_gets_rows)
{
	struct file file = load_built("debug-frame.so");
	struct rt_unwind_table table = rows_of(&file, NO_LIMIT);
	GElf_Shdr plt = section_named(&file, ".plt");

	ck_assert_uint_eq(rt_unwind_lookup(&table, plt.sh_offset + plt.sh_size - 16),
			  RT_AARCH64 ? RT_RULE_ENTRY : RT_RULE(RT_KIND_PLT, 0, 0, 11));
	ck_assert_uint_eq(rt_unwind_lookup(&table, plt.sh_offset), RT_RULE_UNSUPPORTED);
	rt_unwind_table_free(&table);
	unload(&file);
}

static void corrupt(struct file file, const char *name, uint64_t seed)
{
	const Elf64_Ehdr *header = (void *)file.bytes;
	GElf_Shdr cfi = section_named(&file, name);
	const size_t spots[][2] = { { 0, 1024 },
				    { header->e_shoff, file.size - header->e_shoff },
				    { cfi.sh_offset, cfi.sh_size },
				    { cfi.sh_offset, 48 } };
	uint8_t *bytes = malloc(file.size);
	size_t with_rows = 0;

	for (int round = 0; round < 400; round++) {
		size_t size = round % 20 ? file.size : next_random(&seed) % file.size;
		struct rt_unwind_table table;
		int err;

		memcpy(bytes, file.bytes, file.size);
		for (int i = 0; i <= round % 16; i++) {
			const size_t *spot = spots[next_random(&seed) % 4];

			bytes[spot[0] + next_random(&seed) % spot[1]] =
				i % 3 ? next_random(&seed) : 0xff;
		}
		err = compile(&table, bytes, size, NO_LIMIT);
		ck_assert(!err || err == -ENOEXEC);
		with_rows += table.count > 0;
		rt_unwind_table_free(&table);
	}
	ck_assert_uint_gt(with_rows, 100);
	free(bytes);
	unload(&file);
}

TEST(a_malformed_file_gives_sorted_rows_or_none)
{
	corrupt(load_library("libz.so.1"), ".eh_frame", 1);
	corrupt(load_built("debug-frame.so"), ".debug_frame", 2);
}

/* On the heap and of its exact size, so that a sanitizer sees any read past it. */
TEST(malformed_cfi_is_not_read_past_its_end)
{
	struct file file = load_library("libz.so.1");
	GElf_Shdr cfi = section_named(&file, ".eh_frame");
	uint64_t seed = 3, rows = 0;

	for (int round = 0; round < 20000; round++) {
		size_t size = 1 + next_random(&seed) % 400;
		uint8_t *bytes = memcpy(malloc(size), file.bytes + cfi.sh_offset, size);
		struct rt_unwind_input input = { .sections = { { bytes, size, cfi.sh_addr,
								 round % 8 == 0 } },
						 .segments = { { 0, 0, UINT32_MAX } } };
		struct rt_unwind_table table;

		for (int i = 0; i < round % 12; i++)
			bytes[next_random(&seed) % size] = next_random(&seed) >> (i % 2 ? 56 : 59);
		rt_unwind_compile(&table, &input, NO_LIMIT);
		rows += table.count;
		rt_unwind_table_free(&table);
		free(bytes);
	}
	ck_assert_uint_gt(rows, 20000);
	unload(&file);
}

#if RT_AARCH64

SKIPPED(the_system_call_of_clone_ends_only_the_childs_stack, "left to the x86-64 build")
SKIPPED(rows_of_the_vdso_lead_where_libdw_does, "left to the x86-64 build")

/* What the vDSO relies on, tried on compiled code whose CFI gives the answer. */
TEST(rules_from_instructions_lead_where_cfi_does)
{
	struct file file = load_library("libz.so.1");
	struct rt_unwind_table table = rows_of(&file, NO_LIMIT);
	GElf_Shdr text = section_named(&file, ".text");
	size_t same = 0, unknown = 0, other = 0;

	for (size_t at = text.sh_offset; at < text.sh_offset + text.sh_size; at += 4) {
		uint32_t rule = rt_rule_by_instructions(file.bytes, file.size, at);
		struct rt_registers ours = registers_at(at), theirs = ours;

		if (rt_unwind_step(&theirs, rt_unwind_lookup(&table, at), NULL) != RT_STEP_CALLER ||
		    *(uint32_t *)(file.bytes + at) == 0xd503201f) /* padding is never run */
			continue;
		rt_unwind_step(&ours, rule, NULL);
		if (rule != RT_RULE_NONE && ours.sp != theirs.sp)
			ck_abort_msg("rule %x at %zx leads elsewhere", rule, at);
		++*(rule == RT_RULE_NONE		   ? &unknown
		    : memcmp(&ours, &theirs, sizeof(ours)) ? &other
							   : &same);
	}
	/* GCC notes that a register is restored some instructions late. */
	ck_assert_uint_gt(same, 10 * unknown);
	ck_assert_uint_gt(same, 200 * other);
	rt_unwind_table_free(&table);
	unload(&file);
}

TEST(the_vdso_gets_rows_without_cfi)
{
	const uint32_t code[] = {
		0xa9be7bfd, /* stp x29, x30, [sp, -32]! */
		0x910003fd, /* mov x29, sp */
		0xa8c27bfd, /* ldp x29, x30, [sp], 32 */
		0xd65f03c0, /* ret */
		0xd503201f, /* nop */
		0xd2801168, /* mov x8, __NR_rt_sigreturn */
		0xd4000001, /* svc 0 */
	};
	const uint32_t framed = RT_RULE(RT_KIND_SP, 1, 3, 2);
	const uint32_t rules[] = { RT_RULE_ENTRY,  framed,	   framed,	  RT_RULE_ENTRY,
				   RT_RULE_SIGNAL, RT_RULE_SIGNAL, RT_RULE_SIGNAL };
	struct file file = load_built("debug-frame.so");
	size_t start = section_named(&file, ".text").sh_offset;
	struct rt_unwind_table table;

	memcpy(file.bytes + start, code, sizeof(code));
	((Elf64_Ehdr *)file.bytes)->e_shoff = 0;
	ck_assert_int_eq(compile_as(&table, file.bytes, file.size, NO_LIMIT, true), 0);
	for (size_t i = 0; i < sizeof(rules) / sizeof(*rules); i++)
		ck_assert_uint_eq(rt_unwind_lookup(&table, start + 4 * i + 3), rules[i]);
	rt_unwind_table_free(&table);
	unload(&file);
}

#else

SKIPPED(rules_from_instructions_lead_where_cfi_does, "left to `make cross`")
SKIPPED(the_vdso_gets_rows_without_cfi, "left to `make cross`")

TEST(the_system_call_of_clone_ends_only_the_childs_stack)
{
	struct file file = load_library("libc.so.6");
	struct rt_unwind_table table = rows_of(&file, NO_LIMIT);
	struct rt_registers parent = registers_at(0x401000), child = parent;
	size_t calls = 0;

	for (size_t i = 0; i < table.count; i++)
		calls += table.rows[i].rule == RT_RULE_CLONE;
	ck_assert_uint_eq(calls, 2); /* clone and clone3 */
	child.scratch[RT_RAX] = 0;
	ck_assert_int_eq(rt_unwind_step(&child, RT_RULE_CLONE, NULL), RT_STEP_END);
	ck_assert_int_eq(rt_unwind_step(&parent, RT_RULE_CLONE, NULL), RT_STEP_CALLER);
	ck_assert_uint_eq(parent.pc, word_at(STACK));
	rt_unwind_table_free(&table);
	unload(&file);
}

TEST(rows_of_the_vdso_lead_where_libdw_does)
{
	const Elf64_Ehdr *header = (void *)getauxval(AT_SYSINFO_EHDR);

	check_eh_frame(parse(header, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)), 10);
}

#endif
