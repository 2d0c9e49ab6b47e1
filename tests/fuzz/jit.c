// SPDX-License-Identifier: MIT
/* A jitdump file or a perf map, which is read as it grows. The first bytes say where it is cut. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "user/profiler/symbols/jit_file.h"

#define NOW 1000

static void put_record(struct rt_buffer *seed, uint32_t kind, const uint64_t *words, size_t count,
		       const char *name)
{
	rt_put_uint(seed, kind, 4);
	rt_put_uint(seed, 16 + 8 * count + strlen(name) + 1, 4);
	rt_put_uint(seed, seed->size, 8);
	rt_put(seed, words, 8 * count);
	rt_put(seed, name, strlen(name) + 1);
}

void fuzz_make_seeds(void)
{
	static const char map[] = "\x09\0"
				  "1000 40 first\r\n0x1020 40 second one\n2000 8 ha";
	struct rt_buffer seed = { 0 };

	rt_put(&seed, map, sizeof(map) - 1);
	fuzz_seed(&seed);
	rt_put_uint(&seed, 120, 2);
	rt_put(&seed, (uint32_t[10]){ 0x4a695444, 1, 40 }, 40);
	put_record(&seed, 2, (uint64_t[]){ 0x1000, 0 }, 2, "");
	put_record(&seed, 0, (uint64_t[]){ 1, 0x1000, 0x1000, 64, 1 }, 5, "first");
	put_record(&seed, 0, (uint64_t[]){ 1, 0x1020, 0x1020, 64, 2 }, 5, "second");
	put_record(&seed, 1, (uint64_t[]){ 1, 0x2000, 0x1020, 0x2000, 64, 2 }, 6, "");
	put_record(&seed, 3, NULL, 0, "");
	fuzz_seed(&seed);
}

static void put(struct rt_jit_sink *sink, struct rt_symbol symbol)
{
	require(!rt_symbols_set(sink->symbols, symbol));
}

/* First up to @cut and half the time, and then all. */
static void read_file(const struct rt_jit_format *format, int fd, struct fuzz_input file,
		      size_t cut, struct rt_symbols *symbols)
{
	struct rt_jit_sink sink = { symbols, 0, NOW / 5, NOW, put };
	struct rt_jit_cursor cursor = { 0 };
	char *chunk = malloc(RT_JIT_CHUNK);

	require(!ftruncate(fd, 0));
	for (size_t size = cut < file.size ? cut : file.size, round = 0; round < 2; round++) {
		require(pwrite(fd, file.data, size, 0) == (ssize_t)size);
		for (uint64_t before = cursor.end; format->read(fd, size, &cursor, &sink, chunk);
		     before = cursor.end)
			require(cursor.end > before);
		require(cursor.end <= size);
		size = file.size;
		sink.time = NOW;
	}
	free(chunk);
}

static void check_format(const struct rt_jit_format *format, struct fuzz_input file, size_t cut)
{
	struct rt_symbols at_once = { 0 }, in_parts = { 0 };
	char *text = malloc(RT_SYMBOL_NAME_SIZE);
	int fd = memfd_create("jit", 0);

	read_file(format, fd, file, 0, &at_once);
	read_file(format, fd, file, cut, &in_parts);
	require(at_once.count == in_parts.count);
	rt_symbols_each(symbol, &at_once) {
		const char *name =
			format->name(fd, symbol->name, symbol->start, text, &(uint64_t){ 0 });

		require(symbol->name < file.size);
		require(!memcmp(symbol, rt_symbols_next(&in_parts, symbol->start),
				sizeof(*symbol)));
		require(!name || strlen(name) < file.size - symbol->name);
	}
	rt_symbols_free(&at_once);
	rt_symbols_free(&in_parts);
	free(text);
	close(fd);
}

void fuzz_one(struct fuzz_input input)
{
	size_t cut = fuzz_uint(&input, 2);

	check_format(&rt_jitdump_format, input, cut);
	check_format(&rt_perf_map_format, input, cut);
}
