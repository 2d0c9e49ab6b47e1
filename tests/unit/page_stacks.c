// SPDX-License-Identifier: MIT
#include <stdio.h>
#include <sys/mman.h>

#include "nettrace/write/writer.h"
#include "tests/unit/suite.h"
#include "user/tools/viewer/stacks.h"

#define SUITE "page_stacks"

static void output(void *file, const void *data, size_t size, const struct nt_totals *totals)
{
	(void)totals;
	fwrite(data, 1, size, file);
}

/* One sample in 0x1000, then two in 0x2000. Both are called by 0x3000. */
static void read_profile(struct rt_profile *profile)
{
	static const uint64_t stacks[][2] = { { 0x1000, 0x3000 }, { 0x2000, 0x3000 } };
	struct nt_schema schema = { .provider = NT_PROVIDER_SAMPLES, .name = "" };
	FILE *file = fdopen(memfd_create("trace", MFD_CLOEXEC), "w");
	struct nt_event event = { .depth = 2, .payload = "" };
	struct rt_trace trace = { 0 };
	struct nt_writer *writer;
	char path[32];
	int stream;

	ck_assert_int_eq(nt_writer_open(&writer, &(struct nt_header){ 0 }, output, file), 0);
	event.schema = nt_writer_schema(writer, &schema);
	stream = nt_writer_add_stream(writer);
	for (int i = 0; i < 3; i++) {
		event.stack = stacks[i > 0];
		nt_writer_event(writer, stream, &event);
	}
	nt_writer_close(writer);
	fflush(file);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fileno(file));
	rt_trace_add(&trace, path);
	*profile = (struct rt_profile){ .kind = RT_PROFILE_CPU };
	rt_profile_read(profile, &trace);
	rt_trace_close(&trace);
	fclose(file);
}

static const char *name_of(const struct rt_page_stacks *kept, uint32_t stack, size_t depth)
{
	const uint32_t *frames = kept->frames.items + kept->stacks.items[stack].first;

	return rt_map_at(&kept->functions, frames[depth])->name;
}

TEST(past_the_limit_the_lightest_stacks_keep_their_leaf)
{
	uint32_t stacks[] = { 1, RT_PAGE_MAX_STACK_CELLS };
	struct rt_page_stacks kept = { 0 };
	struct rt_profile profile;

	read_profile(&profile);
	ck_assert_int_eq(rt_page_stacks_make(&kept, &profile, NULL, stacks), 0);
	ck_assert_uint_eq(rt_profile_figure(&profile, kept.shortened), 1);
	ck_assert_str_eq(name_of(&kept, stacks[0], 1), "[rare stacks]");
	ck_assert_str_eq(name_of(&kept, stacks[0], 2), "0x1000");
	ck_assert_str_eq(name_of(&kept, stacks[1], 1), "0x3000");
	ck_assert_str_eq(name_of(&kept, stacks[1], 2), "0x2000");
	rt_page_stacks_free(&kept);
	rt_profile_free(&profile);
}
