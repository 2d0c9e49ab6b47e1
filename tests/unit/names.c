// SPDX-License-Identifier: MIT
/* The sources of function names. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "tests/unit/symtab.h"
#include "user/base/command_line.h"
#include "user/profiler/scope/proc.h"
#include "user/profiler/symbols/demangle/demangle.h"
#include "user/profiler/symbols/elf_file.h"

#define SUITE "names"

TEST(mangled_names_become_bare)
{
	static const char *const pairs[][2] = {
		{ "main", "main" },
		{ "f", "f" },
		{ "_start", "_start" },
		{ "_Znot", "_Znot" },
		{ "_ZNK4shop4Cart5totalEv", "shop::Cart::total" },
		{ "_ZN4shop3addEi.cold", "shop::add" },
		{ "_Znwm@plt", "operator new@plt" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3ptr28drop_in_place$LT$app..Db$GT$17h0123456789abcdefE",
		  "core::ptr::drop_in_place<app::Db>" },
		{ "_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar" },
	};
	struct rt_buffer spare = { 0 };

	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++)
		ck_assert_str_eq(rt_symbol_demangle(pairs[i][0], &spare), pairs[i][1]);
	rt_buffer_free(&spare);
}

TEST(a_name_that_doubles_again_and_again_is_cut)
{
	char name[1024] = "_Z1fI1pIiiE", *at = name + strlen(name);
	struct rt_buffer spare = { 0 };
	const char *result;

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
		at += sprintf(at, "S0_IS%c_S%c_E", *digit, *digit);
	sprintf(at, "Evv");
	result = rt_symbol_demangle(name, &spare);
	ck_assert_uint_lt(strlen(result), 10000);
	ck_assert_str_eq(result + strlen(result) - 3, "...");
	rt_buffer_free(&spare);
}

TEST(a_command_line_can_be_pasted)
{
	static const char arguments[] = "ls\0-l\0a b\0\0it's\0é\0cu";
	char *line = rt_command_quote(arguments, sizeof(arguments) - 1);

	ck_assert_str_eq(line, "ls -l 'a b' '' 'it'\\''s' é cu");
	free(line);
}

static void put_file(const char *folder, const char *name, const char *text)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	if (!text) {
		unlink(path);
		return;
	}
	file = fopen(path, "we");
	fputs(text, file);
	fclose(file);
}

TEST(the_kernels_modules_lend_no_names_and_their_changes_show)
{
	char folder[] = "/tmp/ringtrace-proc-XXXXXX";
	struct rt_symtab symbols = { 0 };
	uint64_t version;

	ck_assert_ptr_nonnull(mkdtemp(folder));
	put_file(folder, "kallsyms",
		 "1000 T schedule\n1100 T _etext\n2000 t xfs_read\t[xfs]\n"
		 "3000 t bpf_prog_1\t[bpf]\n");
	put_file(folder, "modules", "xfs 256 1 - Live 0x2000\n");
	rt_symtab_add_kernel(&symbols, folder);
	rt_symtab_finish(&symbols);
	ck_assert_str_eq(name_at(&symbols, 0x10ff), "schedule");
	ck_assert_str_eq(name_at(&symbols, 0x1100), "");
	ck_assert_str_eq(name_at(&symbols, 0x20ff), "xfs_read");
	ck_assert_str_eq(name_at(&symbols, 0x2100), "");
	ck_assert_str_eq(name_at(&symbols, 0x3000), "");

	version = rt_kernel_modules_version(folder);
	put_file(folder, "modules", "xfs 256 2 - Live 0x2000\n");
	ck_assert_uint_eq(rt_kernel_modules_version(folder), version);
	put_file(folder, "modules", "tun 64 0 - Live 0x2100 (E)\nxfs 256 2 - Live 0x2000\n");
	ck_assert_uint_ne(rt_kernel_modules_version(folder), version);
	put_file(folder, "modules", NULL);
	put_file(folder, "kallsyms", NULL);
	rmdir(folder);
	free_symtab(&symbols);
}

TEST(names_left_in_a_file_are_read_until_it_changes)
{
	static const char names[] = "skipped\0__libc_malloc\0malloc@@GLIBC_2.2.5";
	struct timespec times[2] = { { .tv_sec = 1 }, { .tv_sec = 1 } };
	struct rt_symtab symbols = { 0 };
	int fd = memfd_create("names", 0);

	ck_assert_int_eq(write(fd, names, sizeof(names)), sizeof(names));
	ck_assert(rt_symtab_use_file(&symbols, fd, 7, sizeof(names) - 7));
	rt_symtab_add_in_file(&symbols, 10, 5, 1);
	rt_symtab_add_in_file(&symbols, 10, 5, 15);
	rt_symtab_add(&symbols, 20, 5, "copied");
	rt_symtab_finish(&symbols);
	ck_assert_str_eq(name_at(&symbols, 10), "malloc");
	ck_assert_int_eq(futimens(fd, times), 0);
	ck_assert_str_eq(name_at(&symbols, 10), "");
	ck_assert_str_eq(name_at(&symbols, 20), "copied");
	free_symtab(&symbols);
	close(fd);
}

TEST(a_long_name_is_read_from_its_file_whole)
{
	struct rt_symtab symbols = { 0 };
	int fd = memfd_create("names", 0);
	char names[1000] = "";

	memset(names + 1, 'x', sizeof(names) - 2);
	ck_assert_int_eq(write(fd, names, sizeof(names)), sizeof(names));
	ck_assert(rt_symtab_use_file(&symbols, fd, 0, sizeof(names)));
	rt_symtab_add_in_file(&symbols, 10, 5, 1);
	rt_symtab_finish(&symbols);
	ck_assert_str_eq(name_at(&symbols, 10), names + 1);
	free_symtab(&symbols);
	close(fd);
}

TEST(a_plt_stub_is_named_for_its_target)
{
	int fd = open("/proc/self/exe", O_RDONLY);
	struct rt_symtab symbols = { 0 };
	size_t stubs = 0;

	ck_assert_int_gt(getpgrp(), 0);
	rt_symtab_add_elf(&symbols, fd, -1, "");
	rt_symtab_finish(&symbols);
	rt_symbols_each(symbol, &symbols.set.symbols)
		stubs += !strcmp(name_at(&symbols, symbol->start), "getpgrp@plt");
	ck_assert_uint_eq(stubs, 1);
	free_symtab(&symbols);
	close(fd);
}

/* Its headers and tables are at its two ends. */
TEST(a_damaged_file_gives_fewer_names_and_no_crash)
{
	static uint8_t sound[1 << 20];
	int source = open("/bin/true", O_RDONLY), fd = memfd_create("damaged", 0);
	size_t size = read(source, sound, sizeof(sound)), named = 0, rounds = 1000;
	uint64_t seed = 1;

	for (size_t round = 0; round < rounds; round++) {
		struct rt_symtab symbols = { 0 };
		struct rt_elf_summary summary;

		ck_assert_int_eq(pwrite(fd, sound, size, 0), size);
		for (size_t i = 0; i < round % 64; i++) {
			uint64_t value = next_random(&seed),
				 at = next_random(&seed) % (i % 2 ? 2500 : 6000);

			value >>= value % 64;
			ck_assert_int_gt(pwrite(fd, &value, 1 + value % 8, i % 2 ? size - at : at),
					 0);
		}
		if (round % 10 == 9)
			ck_assert_int_eq(ftruncate(fd, next_random(&seed) % size), 0);
		rt_elf_summarize(fd, &summary);
		rt_symtab_add_elf(&symbols, fd, -1, "/bin/true");
		rt_symtab_finish(&symbols);
		named += symbols.set.symbols.count > 0;
		free_symtab(&symbols);
	}
	ck_assert(named > rounds / 10 && named < rounds);
	close(source);
	close(fd);
}
