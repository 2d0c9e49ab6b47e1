// SPDX-License-Identifier: MIT
/* What a .NET runtime says of its modules and methods, and the file of a precompiled assembly. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "user/tools/cli/record/dotnet/methods.h"

#define START 0x10000

static void seed_image(struct rt_buffer *seed)
{
	const uint32_t words[256] = {
		[15] = 64,				    /* where the header is */
		[16] = 0x4550,	1 << 16, [21] = 240, 0x20b, /* it has one section */
		[56] = 0x1200,	12,			    /* the table of functions */
		[84] = 0x200,	0x1200,	 0x200,	     0x200, /* the section */
		[128] = 0x1210, 0x1220,
	};

	rt_put(seed, words, sizeof(words));
	fuzz_seed(seed);
}

void fuzz_make_seeds(void)
{
	struct rt_buffer method = { 0 }, image = { 0 };

	rt_put(&method, (uint64_t[]){ 1, 1, START, 'a' }, 32);
	rt_put_uint(&method, 0, 4);
	rt_put(&method, u"Class\0Name\0", 24);
	fuzz_seed(&method);
	seed_image(&image);
}

static void read_image(const void *data, size_t size)
{
	struct cli_image image = { .start = START, .end = START + 0x400 };
	int fd = memfd_create("image", 0);

	require(write(fd, data, size) == (ssize_t)size);
	if (cli_image_read(&image, fd, 0))
		cli_image_function_end(&image, fd, START + 0x210);
	close(fd);
}

void fuzz_one(struct fuzz_input input)
{
	void *data = fuzz_copy(input);
	struct nt_read_schema schema = { .naming = NT_NAMES_MODULE };
	struct nt_read_event event = { .schema = &schema, .payload = data, .size = input.size };
	struct cli_methods methods = { 0 };
	struct rt_code_change *code;

	cli_methods_take_module(&methods, &event);
	code = cli_methods_loaded(&methods, rt_cursor(data, input.size));
	require(!code || (code->start < code->end && !rt_code_name(code)[code->name_size - 1] &&
			  strlen(rt_code_file(code)) + 1 == code->file_size));
	free(code);
	require(!cli_methods_entered(&methods, rt_cursor(data, input.size), 0));
	cli_methods_free(&methods);
	read_image(data, input.size);
	free(data);
}
