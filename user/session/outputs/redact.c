// SPDX-License-Identifier: MIT
#include "user/session/outputs/redact.h"

#include <sys/param.h>

#include "nettrace/write/definitions.h"
#include "user/base/command_line.h"
#include "user/base/cursor.h"
#include "user/protocol/profiler.h"

#define UNIT 2 /* bytes of UTF-16 */

static bool take_text(struct nt_cursor *in, const char *expected)
{
	struct nt_cursor text = nt_take_string(in);

	return nt_left(&text) == strlen(expected) && !memcmp(text.at, expected, nt_left(&text));
}

static void learn_schemas(struct rt_redactor *redactor, struct nt_cursor block)
{
	nt_take_sized(&block);
	while (nt_left(&block)) {
		struct nt_cursor row = nt_take_sized(&block), name;
		uint64_t id = nt_take_varuint(&row);

		if (!take_text(&row, RT_PROVIDER_PROCESS))
			continue;
		nt_take_varuint(&row);
		name = row;
		if (take_text(&row, "ProcessCreate") || take_text(&name, "Exec"))
			redactor->incomplete |=
				nt_table_intern(&redactor->schemas, &id, sizeof(id)) < 0;
	}
}

/* Leaves in @redactor->line a byte for each unit, and returns where the words to keep are in it. */
static size_t find_kept(struct rt_redactor *redactor, struct nt_cursor command,
			struct rt_word *kept)
{
	struct nt_buffer *line = &redactor->line;

	nt_buffer_clear(line);
	while (nt_left(&command)) {
		uint64_t unit = nt_take_uint(&command, UNIT);

		nt_put_uint(line, MIN(unit, UINT8_MAX), 1);
	}
	nt_put_uint(line, 0, 1);
	return line->failed ? 0 : rt_command_kept((const char *)line->data, kept);
}

/* Puts a row's size and payload, which begins with Name and CommandLine. */
static void put_stripped(struct rt_redactor *redactor, struct nt_cursor payload)
{
	struct nt_cursor name = nt_take_utf16(&payload), command = nt_take_utf16(&payload);
	struct nt_buffer *out = &redactor->out;
	struct rt_word kept[RT_COMMAND_KEPT];
	size_t count = find_kept(redactor, command, kept);
	size_t size = nt_left(&name) + UNIT + nt_left(&payload);

	out->failed |= !count;
	for (size_t i = 0; i < count; i++)
		size += (kept[i].length + 1) * UNIT;
	nt_put_varuint(out, size);
	nt_put(out, name.at, nt_left(&name) + UNIT);
	for (size_t i = 0; i < count; i++) {
		size_t start = kept[i].text - (const char *)redactor->line.data;

		nt_put(out, command.at + start * UNIT, kept[i].length * UNIT);
		nt_put_uint(out, i + 1 < count ? ' ' : '\0', UNIT);
	}
	nt_put(out, payload.at, nt_left(&payload));
}

/* Those of a row's header that lie between its schema and its size. The 1 is for the time. */
static int other_fields(uint8_t flags)
{
	return 3 * !!(flags & NT_ROW_CAPTURE) + !!(flags & NT_ROW_THREAD) +
	       !!(flags & NT_ROW_STACK) + 1 + !!(flags & NT_ROW_LABELS);
}

static void put_rows(struct rt_redactor *redactor, struct nt_cursor rows)
{
	struct nt_buffer *out = &redactor->out;
	uint64_t schema = 0, size = 0;

	for (bool stripped = false; nt_left(&rows);) {
		uint8_t flags = nt_take_uint(&rows, 1);
		const uint8_t *fields = rows.at;
		bool after_stripped = stripped;
		struct nt_cursor payload;

		schema = flags & NT_ROW_METADATA ? nt_take_varuint(&rows) : schema;
		for (int i = other_fields(flags); i; i--)
			nt_take_varuint(&rows);
		stripped = nt_table_find(&redactor->schemas, &schema, sizeof(schema)) >= 0;
		/* A row without a size has that of the row before. */
		nt_put_uint(out, flags | (stripped || after_stripped ? NT_ROW_SIZE : 0), 1);
		nt_put(out, fields, rows.at - fields);
		size = flags & NT_ROW_SIZE ? nt_take_varuint(&rows) : size;
		payload = nt_take(&rows, size);
		if (stripped) {
			put_stripped(redactor, payload);
			continue;
		}
		if (after_stripped || flags & NT_ROW_SIZE)
			nt_put_varuint(out, size);
		nt_put(out, payload.at, nt_left(&payload));
	}
}

/* A block has one stream's rows, and the profiler's are all sorted. */
static bool put_if_profilers(struct rt_redactor *redactor, struct nt_cursor rows,
			     const uint8_t *unchanged, const uint8_t *block)
{
	struct nt_cursor peek = rows, header = nt_take(&rows, nt_take_uint(&peek, 2));
	struct nt_buffer *out = &redactor->out;
	size_t begin;

	if (!nt_left(&rows) || !(*rows.at & NT_ROW_SORTED))
		return false;
	out->failed |= redactor->incomplete;
	nt_put(out, unchanged, block - unchanged);
	begin = nt_begin_block(out);
	nt_put(out, header.at, nt_left(&header));
	put_rows(redactor, rows);
	nt_end_block(out, begin, NT_BLOCK_EVENT);
	return true;
}

const void *rt_redact(struct rt_redactor *redactor, const void *blocks, size_t *size)
{
	struct nt_cursor in = nt_cursor(blocks, *size);
	struct nt_buffer *out = &redactor->out;
	const uint8_t *unchanged = blocks;

	nt_buffer_clear(out);
	while (nt_left(&in)) {
		const uint8_t *block = in.at;
		uint64_t length = nt_take_uint(&in, 3), kind = nt_take_uint(&in, 1);
		struct nt_cursor content = nt_take(&in, length);

		if (kind == NT_BLOCK_METADATA)
			learn_schemas(redactor, content);
		else if (kind == NT_BLOCK_EVENT &&
			 put_if_profilers(redactor, content, unchanged, block))
			unchanged = in.at;
	}
	if (unchanged == blocks)
		return blocks;
	nt_put(out, unchanged, in.end - unchanged);
	*size = out->size;
	return out->failed ? NULL : out->data;
}

void rt_redactor_free(struct rt_redactor *redactor)
{
	nt_table_free(&redactor->schemas);
	nt_buffer_free(&redactor->out);
	nt_buffer_free(&redactor->line);
}
