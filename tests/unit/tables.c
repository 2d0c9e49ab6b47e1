// SPDX-License-Identifier: MIT
/* Which unwind tables are kept, and which are foreseen. */
#include "user/profiler/tables/tables.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "user/profiler/tables/needed.h"

#define SUITE "tables"
#define SHELL "/bin/sh"

static struct rt_modules *modules;
static struct rt_tables *tables;
static char warning[1024];

static __attribute__((format(printf, 2, 3))) void take_log(int level, const char *format, ...)
{
	va_list arguments;

	(void)level;
	va_start(arguments, format);
	vsnprintf(warning, sizeof(warning), format, arguments);
	va_end(arguments);
}

static const char *libc_path(void)
{
	static char path[PATH_MAX];
	Dl_info libc;

	ck_assert(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc));
	return realpath(libc.dli_fname, path);
}

static void open_tables(size_t budget, uint64_t idle)
{
	rt_tables_close(tables);
	if (!modules)
		ck_assert_int_eq(rt_modules_open(&modules), 0);
	ck_assert_int_eq(
		rt_tables_open(&tables, &(struct rt_tables_config){ budget, idle, NULL, take_log }),
		0);
}

static void close_tables(void)
{
	rt_tables_close(tables);
	rt_modules_close(modules);
}

static int ask(const char *path, struct rt_unwind_table *table)
{
	struct rt_region region = { .path = path, .tid = getpid() };
	struct rt_module *module;
	struct stat status;
	int err;

	ck_assert_int_eq(stat(path, &status), 0);
	region.device = status.st_dev;
	region.inode = status.st_ino;
	region.time = rt_now();
	module = rt_module_of(modules, &region);
	rt_tables_lock(tables);
	err = rt_tables_find(tables, module, table);
	rt_tables_unlock(tables);
	rt_module_release(module);
	return err;
}

static int await(const char *path, struct rt_unwind_table *table)
{
	int err;

	while ((err = ask(path, table)) == -EAGAIN)
		usleep(1000);
	return err;
}

TEST(copies_of_a_file_share_a_table)
{
	char path[] = "/tmp/ringtrace-twin-XXXXXX";
	int twin = mkstemp(path), original = open(libc_path(), O_RDONLY);
	struct rt_unwind_table first, second;

	ck_assert_int_gt(sendfile(twin, original, NULL, INT_MAX), 0);
	open_tables(RT_TABLES_BUDGET, RT_TABLES_IDLE);
	ck_assert_int_eq(await(libc_path(), &first), 0);
	ck_assert_int_eq(await(path, &second), 0);
	unlink(path);
	ck_assert_uint_gt(first.count, 1000);
	ck_assert_ptr_eq(first.rows, second.rows);
	close_tables();
}

/* As a linker's --build-id=0x... or a patch leaves them. */
TEST(files_with_one_build_id_and_size_but_other_cfi_do_not)
{
	char path[] = "/tmp/ringtrace-twin-XXXXXX";
	int twin = mkstemp(path), original = open(libc_path(), O_RDONLY);
	struct rt_unwind_table first, second;
	Elf *elf = rt_elf_begin(original);
	uint64_t zero = 0;
	GElf_Shdr cfi;

	ck_assert_int_gt(sendfile(twin, original, NULL, INT_MAX), 0);
	ck_assert_ptr_nonnull(rt_elf_find_section(elf, ".eh_frame", &cfi));
	ck_assert_int_gt(pwrite(twin, &zero, sizeof(zero), cfi.sh_offset), 0);
	open_tables(RT_TABLES_BUDGET, RT_TABLES_IDLE);
	ck_assert_int_eq(await(libc_path(), &first), 0);
	ck_assert_int_eq(await(path, &second), 0);
	unlink(path);
	ck_assert_uint_lt(second.count, first.count);
	close_tables();
	elf_end(elf);
}

static size_t room_for_libc_alone(void)
{
	struct rt_unwind_table table;

	open_tables(RT_TABLES_BUDGET, RT_TABLES_IDLE);
	ck_assert_int_eq(await(libc_path(), &table), 0);
	return table.count * sizeof(*table.rows) + getpagesize() - 1;
}

TEST(an_idle_table_makes_room_and_comes_back)
{
	struct rt_unwind_table table;

	open_tables(room_for_libc_alone(), 0);
	ck_assert_int_eq(await(libc_path(), &table), 0);
	ck_assert_int_eq(await(SHELL, &table), 0);
	ck_assert_int_eq(ask(libc_path(), &table), -EAGAIN);
	ck_assert_int_eq(await(libc_path(), &table), 0);
	ck_assert_uint_gt(table.count, 1000);
	ck_assert_str_eq(warning, "");
	close_tables();
}

TEST(a_table_in_use_stays_and_the_newcomer_is_reported)
{
	struct rt_unwind_table table;

	open_tables(room_for_libc_alone(), 1000 * RT_SECOND);
	ck_assert_int_eq(await(libc_path(), &table), 0);
	ck_assert_int_eq(await(SHELL, &table), -ENOSPC);
	ck_assert_ptr_nonnull(strstr(warning, SHELL " does not fit"));
	ck_assert_int_eq(ask(libc_path(), &table), 0);
	close_tables();
}

static bool is_foreseen(char *const *command, const char *path)
{
	struct rt_dict files = rt_needed_files(command);
	char real[PATH_MAX];
	bool found;

	ck_assert_ptr_nonnull(realpath(path, real));
	found = rt_dict_find(&files, real, strlen(real) + 1) >= 0;
	rt_dict_free(&files);
	return found;
}

TEST(a_commands_files_are_foreseen)
{
	char path[] = "/tmp/ringtrace-script-XXXXXX";

	ck_assert(is_foreseen((char *[]){ "sh", NULL }, libc_path()));
	ck_assert(is_foreseen((char *[]){ "env", "A=1", "nice", "-n", "5", "sh", NULL }, SHELL));
	ck_assert(!is_foreseen((char *[]){ "ls", "sh", NULL }, SHELL));
	ck_assert(!is_foreseen((char *[]){ "/dev/null", NULL }, libc_path()));
	dprintf(mkstemp(path), "#! /usr/bin/env sh\n");
	ck_assert(is_foreseen((char *[]){ path, NULL }, SHELL));
	unlink(path);
}
