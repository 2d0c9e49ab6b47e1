// SPDX-License-Identifier: MIT
/* A perf map: lines of "START SIZE name". */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "user/profiler/symbols/jit_file.h"

#define MAX_BACKLOG (512 << 20) /* of a file that is further ahead, only the end is read */

/* Returns the name, or NULL if @line is not an entry. */
static char *parse(char *line, uint64_t *start, uint64_t *end)
{
	char *size, *name;

	*start = strtoull(line, &size, 16);
	*end = *start + strtoull(size, &name, 16);
	if (name == size || !strchr(" \t", *name))
		return NULL;
	name += strspn(name, " \t");
	name[strcspn(name, "\r\n")] = '\0';
	return *name ? name : NULL;
}

static bool read_lines(int fd, uint64_t file_size, struct rt_jit_cursor *cursor,
		       struct rt_jit_sink *sink, char chunk[RT_JIT_CHUNK])
{
	struct rt_symbol symbol;
	char *line = chunk;
	ssize_t size;

	/* What was read so far may have been replaced in the part that is passed over. */
	if (file_size > cursor->end + MAX_BACKLOG) {
		rt_symbols_free(sink->symbols);
		*cursor = (struct rt_jit_cursor){ .end = file_size - MAX_BACKLOG / 4, true };
	}
	size = pread(fd, chunk, RT_JIT_CHUNK, (off_t)cursor->end);
	if (size <= 0)
		return false;
	for (char *stop; (stop = memchr(line, '\n', chunk + size - line)); line = stop + 1) {
		*stop = '\0';
		symbol.name = sink->base + cursor->end + (line - chunk);
		if (!cursor->in_line && parse(line, &symbol.start, &symbol.end))
			sink->put(sink, symbol);
		cursor->in_line = false;
	}
	if (line == chunk && size == RT_JIT_CHUNK) {
		line += RT_JIT_CHUNK;
		cursor->in_line = true;
	}
	cursor->end += line - chunk;
	return size == RT_JIT_CHUNK;
}

static const char *name_at(int fd, uint64_t offset, uint64_t address,
			   char text[RT_SYMBOL_NAME_SIZE], uint64_t *time)
{
	ssize_t length = pread(fd, text, RT_SYMBOL_NAME_SIZE - 1, (off_t)offset);
	uint64_t start, end;
	const char *name;

	(void)time;
	text[MAX(length, 0)] = '\0';
	name = parse(text, &start, &end);
	return address >= start && address < end ? name : NULL;
}

const struct rt_jit_format rt_perf_map_format = { read_lines, name_at };
