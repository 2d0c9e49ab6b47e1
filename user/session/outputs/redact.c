// SPDX-License-Identifier: MIT
#include "user/session/outputs/redact.h"

#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "user/base/command_line.h"
#include "user/base/cursor.h"
#include "user/protocol/profiler.h"

#define UNIT 2 /* bytes of UTF-16 */

static bool take_text(struct rt_cursor *in, const char *expected)
{
	struct rt_cursor text = rt_take_string(in);

	return rt_cursor_left(&text) == strlen(expected) &&
	       !memcmp(text.at, expected, rt_cursor_left(&text));
}

static void learn_schemas(struct rt_redactor *redactor, struct rt_cursor block)
{
	rt_take_sized(&block);
	while (rt_cursor_left(&block)) {
		struct rt_cursor row = rt_take_sized(&block), name;
		uint64_t id = rt_take_varuint(&row);

		if (!take_text(&row, RT_PROVIDER_PROCESS))
			continue;
		rt_take_varuint(&row);
		name = row;
		if (take_text(&row, "ProcessCreate") || take_text(&name, "Exec"))
			redactor->incomplete |=
				rt_dict_intern(&redactor->schemas, &id, sizeof(id)) < 0;
	}
}

/* Leaves in @redactor->line a byte for each unit, and returns where the words to keep are in it. */
static size_t find_kept(struct rt_redactor *redactor, struct rt_cursor command,
			struct rt_strview *kept)
{
	struct rt_buffer *line = &redactor->line;

	rt_buffer_clear(line);
	while (rt_cursor_left(&command)) {
		uint64_t unit = rt_take_uint(&command, UNIT);

		rt_put_uint(line, MIN(unit, UINT8_MAX), 1);
	}
	rt_put_uint(line, 0, 1);
	return line->failed ? 0 : rt_command_kept((const char *)line->data, kept);
}

/* Puts a row's size and payload, which begins with Name and CommandLine. */
static void put_stripped(struct rt_redactor *redactor, struct rt_cursor payload)
{
	struct rt_cursor name = rt_take_utf16(&payload), command = rt_take_utf16(&payload);
	struct rt_buffer *out = &redactor->out;
	struct rt_strview kept[RT_COMMAND_KEPT];
	size_t count = find_kept(redactor, command, kept);
	size_t size = rt_cursor_left(&name) + UNIT + rt_cursor_left(&payload);

	out->failed |= !count;
	for (size_t i = 0; i < count; i++)
		size += (kept[i].length + 1) * UNIT;
	rt_put_varuint(out, size);
	rt_put(out, name.at, rt_cursor_left(&name) + UNIT);
	for (size_t i = 0; i < count; i++) {
		size_t start = kept[i].text - (const char *)redactor->line.data;

		rt_put(out, command.at + start * UNIT, kept[i].length * UNIT);
		rt_put_uint(out, i + 1 < count ? ' ' : '\0', UNIT);
	}
	rt_put(out, payload.at, rt_cursor_left(&payload));
}

/* Those of a row's header that lie between its schema and its size. The 1 is for the time. */
static int other_fields(uint8_t flags)
{
	return 3 * !!(flags & NT_ROW_CAPTURE) + !!(flags & NT_ROW_THREAD) +
	       !!(flags & NT_ROW_STACK) + 1 + !!(flags & NT_ROW_LABELS);
}

static void put_rows(struct rt_redactor *redactor, struct rt_cursor rows)
{
	struct rt_buffer *out = &redactor->out;
	uint64_t schema = 0, size = 0;

	for (bool stripped = false; rt_cursor_left(&rows);) {
		uint8_t flags = rt_take_uint(&rows, 1);
		const uint8_t *fields = rows.at;
		bool after_stripped = stripped;
		struct rt_cursor payload;

		schema = flags & NT_ROW_METADATA ? rt_take_varuint(&rows) : schema;
		for (int i = other_fields(flags); i; i--)
			rt_take_varuint(&rows);
		stripped = rt_dict_find(&redactor->schemas, &schema, sizeof(schema)) >= 0;
		/* A row without a size has that of the row before. */
		rt_put_uint(out, flags | (stripped || after_stripped ? NT_ROW_SIZE : 0), 1);
		rt_put(out, fields, rows.at - fields);
		size = flags & NT_ROW_SIZE ? rt_take_varuint(&rows) : size;
		payload = rt_take(&rows, size);
		if (stripped) {
			put_stripped(redactor, payload);
			continue;
		}
		if (after_stripped || flags & NT_ROW_SIZE)
			rt_put_varuint(out, size);
		rt_put(out, payload.at, rt_cursor_left(&payload));
	}
}

/* A block has one stream's rows, and the profiler's are all sorted. */
static bool put_if_profilers(struct rt_redactor *redactor, struct rt_cursor rows,
			     const uint8_t *unchanged, const uint8_t *block)
{
	struct rt_cursor peek = rows, header = rt_take(&rows, rt_take_uint(&peek, 2));
	struct rt_buffer *out = &redactor->out;
	size_t begin;

	if (!rt_cursor_left(&rows) || !(*rows.at & NT_ROW_SORTED))
		return false;
	out->failed |= redactor->incomplete;
	rt_put(out, unchanged, block - unchanged);
	begin = nt_begin_block(out);
	rt_put(out, header.at, rt_cursor_left(&header));
	put_rows(redactor, rows);
	nt_end_block(out, begin, NT_BLOCK_EVENT);
	return true;
}

const void *rt_redact(struct rt_redactor *redactor, const void *blocks, size_t *size)
{
	struct rt_cursor in = rt_cursor(blocks, *size);
	struct rt_buffer *out = &redactor->out;
	const uint8_t *unchanged = blocks;

	rt_buffer_clear(out);
	while (rt_cursor_left(&in)) {
		const uint8_t *block = in.at;
		uint64_t length = rt_take_uint(&in, 3), kind = rt_take_uint(&in, 1);
		struct rt_cursor content = rt_take(&in, length);

		if (kind == NT_BLOCK_METADATA)
			learn_schemas(redactor, content);
		else if (kind == NT_BLOCK_EVENT &&
			 put_if_profilers(redactor, content, unchanged, block))
			unchanged = in.at;
	}
	if (unchanged == blocks)
		return blocks;
	rt_put(out, unchanged, in.end - unchanged);
	*size = out->size;
	return out->failed ? NULL : out->data;
}

void rt_redactor_free(struct rt_redactor *redactor)
{
	rt_dict_free(&redactor->schemas);
	rt_buffer_free(&redactor->out);
	rt_buffer_free(&redactor->line);
}
