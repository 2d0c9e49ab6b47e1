// SPDX-License-Identifier: MIT
/* Metadata before version 6. Version 5 adds tags, one of which has fields that may be arrays. */
#include <errno.h>

#include "nettrace/read/state.h"
#include "nettrace/read/values.h"

#define MIN_FIELD_SIZE 6

static const char *take_text(struct nt_schema_parser *parser, struct rt_cursor *in)
{
	struct nt_reader *reader = parser->reader;
	struct rt_buffer *text = &reader->scratch;

	if (nt_utf16_text(text, rt_take_utf16(in)))
		return nt_scope_text(reader, &reader->lasting, rt_cursor(text->data, text->size));
	nt_reader_fail(reader, -ENOMEM);
	return NULL;
}

static bool take_members(struct nt_schema_parser *parser, struct rt_cursor *in,
			 struct nt_read_field *object, unsigned depth, bool tagged);

/* Outside a tag an array has no element type, and so is a type that we do not know. */
static bool take_type(struct nt_schema_parser *parser, struct rt_cursor *in,
		      struct nt_read_field *field, unsigned depth, bool tagged)
{
	uint32_t type = rt_take_uint(in, 4);
	struct nt_read_field *element;

	if (depth > NT_READ_MAX_NESTING)
		return nt_malformed_schema(parser, "fields nested too deeply");
	if (type < NT_ARRAY || type == NT_BOOL8 || (type == NT_ARRAY && tagged))
		field->type = type;
	if (field->type == NT_OBJECT)
		return take_members(parser, in, field, depth, tagged);
	if (field->type != NT_ARRAY)
		return true;
	field->inner = element = nt_add_fields(parser, 1);
	return element && take_type(parser, in, element, depth + 1, tagged);
}

static bool take_member(struct nt_schema_parser *parser, struct rt_cursor *in,
			struct nt_read_field *member, unsigned depth, bool tagged)
{
	struct rt_cursor own;

	if (!tagged)
		return take_type(parser, in, member, depth, false) &&
		       (member->name = take_text(parser, in));
	own = rt_take(in, rt_take_uint(in, 4) - 4);
	member->name = take_text(parser, &own);
	return member->name && take_type(parser, &own, member, depth, true) &&
	       (!own.failed || nt_malformed_schema(parser, "a malformed field"));
}

static bool take_members(struct nt_schema_parser *parser, struct rt_cursor *in,
			 struct nt_read_field *object, unsigned depth, bool tagged)
{
	uint32_t count = rt_take_uint(in, 4);
	struct nt_read_field *members;

	if (count > UINT16_MAX || count > rt_cursor_left(in) / MIN_FIELD_SIZE)
		return nt_malformed_schema(parser, "more fields than it has room for");
	object->count = count;
	object->inner = members = nt_add_fields(parser, count);
	for (size_t i = 0; members && i < count; i++)
		if (!take_member(parser, in, &members[i], depth + 1, tagged))
			return false;
	return members != NULL;
}

static bool take_tag(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	uint32_t size = rt_take_uint(row, 4), kind = rt_take_uint(row, 1);
	struct rt_cursor tag = rt_take(row, size);

	if (kind == NT_SCHEMA_TAG_OPCODE)
		parser->schema->opcode = rt_take_uint(&tag, 1);
	return kind != NT_SCHEMA_TAG_FIELDS ||
	       take_members(parser, &tag, &parser->schema->payload, 0, true);
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

bool nt_take_old_schema(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	struct nt_read_schema *schema = parser->schema;
	bool sound;

	schema->provider = take_text(parser, row);
	schema->id = rt_take_uint(row, 4);
	schema->name = take_text(parser, row);
	schema->keywords = rt_take_uint(row, 8);
	schema->version = (uint8_t)rt_take_uint(row, 4);
	schema->level = (uint8_t)rt_take_uint(row, 4);
	if (!schema->provider || !schema->name)
		return false;
	/* EventSource's rule, where no tag says otherwise. */
	schema->opcode = ends_with(schema->name, "Start")  ? NT_OPCODE_START
			 : ends_with(schema->name, "Stop") ? NT_OPCODE_STOP
							   : 0;
	sound = !rt_cursor_left(row) || take_members(parser, row, &schema->payload, 0, false);
	while (sound && rt_cursor_left(row))
		sound = take_tag(parser, row);
	return sound && (!row->failed || nt_malformed_schema(parser, "a malformed row"));
}
