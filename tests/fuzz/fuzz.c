// SPDX-License-Identifier: MIT
#include "tests/fuzz/fuzz.h"

#include <sanitizer/asan_interface.h>
#include <sys/param.h>
#include <unistd.h>

void fuzz_fail(const char *file, int line, const char *condition)
{
	dprintf(STDERR_FILENO, "%s:%d: does not hold: %s\n", file, line, condition);
	abort();
}

void fuzz_seed(struct rt_buffer *seed)
{
	static unsigned count;
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%03u", getenv("FUZZ_SEEDS"), count++);
	file = fopen(path, "wb");
	require(file && !seed->failed && fwrite(seed->data, seed->size, 1, file) && !fclose(file));
	rt_buffer_free(seed);
}

struct fuzz_input fuzz_take(struct fuzz_input *input, size_t size)
{
	struct fuzz_input part = { input->data, MIN(size, input->size) };

	input->data += part.size;
	input->size -= part.size;
	return part;
}

uint64_t fuzz_uint(struct fuzz_input *input, size_t width)
{
	struct fuzz_input bytes = fuzz_take(input, width);
	uint64_t value = 0;

	memcpy(&value, bytes.data, bytes.size);
	return value;
}

struct fuzz_input fuzz_part(struct fuzz_input *input)
{
	return fuzz_take(input, fuzz_uint(input, sizeof(uint16_t)));
}

void fuzz_put_part(struct rt_buffer *seed, const void *data, size_t size)
{
	size_t begin = rt_begin_sized(seed);

	rt_put(seed, data, size);
	rt_end_sized(seed, begin);
}

void *fuzz_copy(struct fuzz_input input)
{
	void *copy = malloc(input.size);

	require(copy);
	return memcpy(copy, input.data, input.size);
}

char *fuzz_text(struct fuzz_input input)
{
	char *text = strndup((const char *)input.data, input.size);

	require(text);
	return text;
}

void fuzz_touch(const void *data, size_t size)
{
	require(!size || (data && !__asan_region_is_poisoned((void *)data, size)));
}

/* With FUZZ_SEEDS, a target only writes its seeds into that folder. */
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	(void)argc;
	(void)argv;
	if (getenv("FUZZ_SEEDS")) {
		fuzz_make_seeds();
		exit(0);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_one((struct fuzz_input){ data, size });
	return 0;
}
