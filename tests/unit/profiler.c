// SPDX-License-Identifier: MIT
/* The profiler's parts that need no privilege. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/unit/suite.h"
#include "tests/unit/symtab.h"
#include "user/base/system.h"
#include "user/profiler/processes/mapped_file.h"
#include "user/profiler/rows/stack.h"
#include "user/profiler/samplers/blocked.h"
#include "user/profiler/samplers/refusal.h"

#define SUITE "profiler"
#define PAGES 64

static struct rt_module *module_named(struct rt_modules *modules, const char *path)
{
	return rt_module_of(modules, &(struct rt_region){ .path = path });
}

TEST(mappings_replace_each_other_as_mmap_does)
{
	struct {
		struct rt_module *module;
		uint64_t offset;
	} pages[PAGES] = { 0 };
	rt_mappings mappings = { 0 };
	struct rt_modules *modules;
	uint64_t seed = 1;

	ck_assert_int_eq(rt_modules_open(&modules), 0);
	for (int round = 0; round < 300; round++) {
		uint64_t start = next_random(&seed) % (PAGES - 8), size = next_random(&seed) % 9;
		uint64_t offset = start + next_random(&seed) % 2;
		struct rt_module *module = module_named(modules, round % 3 ? "a" : "b");

		rt_mappings_add(&mappings, start, start + size, offset, module);
		for (uint64_t i = 0; i < size; i++) {
			pages[start + i].module = module;
			pages[start + i].offset = offset + i;
		}
		rt_module_release(module);
		for (uint64_t i = 0; i < PAGES; i++) {
			struct rt_mapping *found = rt_mappings_find(&mappings, i);

			ck_assert(found ? found->module == pages[i].module &&
						  found->offset + i - found->start ==
							  pages[i].offset
					: !pages[i].module);
		}
	}
	rt_mappings_free(&mappings);
	rt_modules_close(modules);
}

TEST(an_address_never_gets_its_neighbours_name)
{
	struct rt_symtab symbols = { 0 };

	rt_symtab_add(&symbols, 40, 100, "open_ended");
	rt_symtab_add(&symbols, 50, 0, "");
	rt_symtab_add(&symbols, 10, 10, "__libc_malloc");
	rt_symtab_add(&symbols, 10, 10, "malloc");
	rt_symtab_add(&symbols, 20, 5, "free");
	rt_symtab_finish(&symbols);
	ck_assert_str_eq(name_at(&symbols, 9), "");
	ck_assert_str_eq(name_at(&symbols, 19), "malloc");
	ck_assert_str_eq(name_at(&symbols, 20), "free");
	ck_assert_str_eq(name_at(&symbols, 25), "");
	ck_assert_str_eq(name_at(&symbols, 49), "open_ended");
	ck_assert_str_eq(name_at(&symbols, 50), "");
	free_symtab(&symbols);
}

TEST(the_vdso_has_names)
{
	struct rt_region region = { .start = 1ULL << 40, .path = "[vdso]" };
	struct rt_symtab symbols = { 0 };
	struct rt_modules *modules;
	int fd;

	ck_assert_int_eq(rt_modules_open(&modules), 0);
	fd = rt_module_file(rt_module_of(modules, &region));
	rt_symtab_add_elf(&symbols, fd, -1, "[vdso]");
	ck_assert_ptr_nonnull(memmem(symbols.names.data, symbols.names.size, "clock_gettime", 13));
	free_symtab(&symbols);
	rt_modules_close(modules);
	close(fd);
}

TEST(a_stack_ends_at_junk)
{
	static const __u64 frames[] = { 100, 199, 7, 150 };
	struct rt_sample *sample = calloc(1, sizeof(*sample) + sizeof(frames));
	struct rt_process process = { 0 };
	struct rt_modules *modules;
	struct rt_stack stack;

	ck_assert_int_eq(rt_modules_open(&modules), 0);
	rt_mappings_add(&process.mappings, 100, 200, 0, module_named(modules, "a"));
	memcpy(sample->frames, frames, sizeof(frames));
	sample->user_depth = 4;
	rt_stack_build(&stack, &process, sample, NULL);
	ck_assert_uint_eq(stack.depth, 3);
	ck_assert_uint_eq(stack.addresses[2], RT_FRAME_BROKEN);
	ck_assert_uint_eq(stack.addresses[0], 100);
	ck_assert_uint_eq(stack.addresses[1], 199);
	rt_mappings_free(&process.mappings);
	rt_modules_close(modules);
	free(sample);
}

static bool is_found(const struct rt_region *region)
{
	struct stat status;
	int fd = rt_mapped_file_open(region, &status);

	return fd >= 0 && !close(fd);
}

TEST(another_file_at_the_path_is_not_taken)
{
	char path[] = "/tmp/ringtrace-mapped-XXXXXX";
	int fd = mkstemp(path);
	struct rt_region region = { .path = path, .tid = getpid() };
	struct stat status;

	ck_assert_int_eq(fstat(fd, &status), 0);
	region.device = status.st_dev;
	region.inode = status.st_ino;
	region.time = rt_now();
	ck_assert(is_found(&region));
	region.inode++;
	ck_assert(!is_found(&region));
	region.inode--;
	region.time -= 10 * RT_SECOND; /* so it was written after it was mapped */
	ck_assert(!is_found(&region));
	unlink(path);
	close(fd);
}

TEST(time_run_before_a_late_resumption_is_not_blocked_time)
{
	struct rt_resumption late = { .time = 1900, .cpu_time = 750, .tid = 7 };
	struct rt_sample sample = { .time = 1000, .weight = 50, .tid = 7 };
	rt_timeline timeline = { 0 };
	struct rt_blocked blocked = { 0 };

	rt_blocked_begin(&blocked, &sample, sizeof(sample));
	rt_blocked_end(&blocked, &late, &timeline);
	ck_assert_uint_eq(rt_count(&timeline), 1);
	ck_assert_uint_eq(timeline.items->time, 1200);
	ck_assert_uint_eq(timeline.items->sample->weight, 200);
	rt_timeline_free(&timeline);
}

TEST(a_wrong_pid_or_rate_is_explained)
{
	struct rt_profiler_config config = { .scope = RT_SCOPE_PROCESS,
					     .pid = RT_PID_LIMIT,
					     .hz = 1 };
	char why[RT_WHY_SIZE];

	ck_assert_int_eq(rt_refuse_config(&config, why), -ESRCH);
	ck_assert_ptr_nonnull(strstr(why, "process 4194304 does not exist"));
	config.hz = 100001;
	ck_assert_int_eq(rt_refuse_config(&config, why), -ERANGE);
	ck_assert_ptr_nonnull(strstr(why, "kernel's limit"));
}
