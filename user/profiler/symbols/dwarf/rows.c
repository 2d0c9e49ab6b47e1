// SPDX-License-Identifier: MIT
#include "user/profiler/symbols/dwarf/rows.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "user/base/system.h"
#include "user/profiler/symbols/demangle/demangle.h"

#define MD5_SIZE 16

static void begin(struct rt_line_rows *rows, uint64_t number)
{
	rt_buffer_clear(&rows->payload);
	rt_put_uint(&rows->payload, rows->table, sizeof(rows->table));
	rt_put_varuint(&rows->payload, number);
}

static void put_array(struct rt_line_rows *rows, const void *bytes, size_t size)
{
	rt_put_uint(&rows->payload, size, sizeof(uint16_t));
	rt_put(&rows->payload, bytes, size);
}

static void put_text(struct rt_line_rows *rows, const char *text)
{
	put_array(rows, text, strnlen(text, RT_MAX_DEMANGLED));
}

/* Where the id of these two strings of bytes is kept, which is 0 if they are new; or NULL. */
static uint32_t *id_of(struct rt_line_rows *rows, const char *text, const void *more, size_t size,
		       uint64_t seed)
{
	uint64_t hash = rt_hash(more, size, rt_hash(text, strlen(text), seed));

	return rt_map_put(&rows->ids, &hash, sizeof(hash));
}

uint32_t rt_line_rows_function(struct rt_line_rows *rows, const char *name, const char *parameters,
			       uint32_t line)
{
	uint32_t *id = id_of(rows, name, parameters, strlen(parameters), line + 1ULL);

	if (!id || *id)
		return id ? *id : 0;
	begin(rows, *id = rows->next_id++);
	put_text(rows, name);
	put_text(rows, parameters);
	rt_put_varuint(&rows->payload, line);
	rows->write(NT_LINES_FUNCTION, &rows->payload);
	return *id;
}

/* A source that is no newer than the binary is taken for the one that was compiled. */
static uint64_t size_as_built(const struct rt_line_rows *rows, const char *path)
{
	struct stat status;

	if (*path != '/' ||
	    fstatat(rows->root, rows->root < 0 ? path : path + 1, &status, AT_NO_AUTOMOUNT))
		return 0;
	return rt_nanoseconds(status.st_mtim) <= rows->built ? status.st_size : 0;
}

uint32_t rt_line_rows_file(struct rt_line_rows *rows, const char *path, const uint8_t *md5)
{
	uint32_t *id = id_of(rows, path, md5 ?: (uint8_t *)"", md5 ? MD5_SIZE : 0, 0);

	if (!id || *id)
		return id ? *id : 0;
	begin(rows, *id = rows->next_id++);
	put_text(rows, path);
	put_array(rows, md5 ?: (uint8_t *)"", md5 ? MD5_SIZE : 0);
	rt_put_varuint(&rows->payload, md5 || !rows->built ? 0 : size_as_built(rows, path));
	rt_put_varuint(&rows->payload, rows->built);
	rows->write(NT_LINES_FILE, &rows->payload);
	return *id;
}

void rt_line_rows_frame(struct rt_line_rows *rows, uint64_t offset,
			const struct rt_line_ids *locations, size_t count)
{
	begin(rows, offset);
	rt_put_uint(&rows->payload, 3 * count, sizeof(uint16_t));
	for (size_t i = 0; i < count; i++) {
		rt_put_varuint(&rows->payload, locations[i].function);
		rt_put_varuint(&rows->payload, locations[i].file);
		rt_put_varuint(&rows->payload, locations[i].line);
	}
	rows->write(NT_LINES_FRAME, &rows->payload);
}
