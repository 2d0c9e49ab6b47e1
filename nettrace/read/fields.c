// SPDX-License-Identifier: MIT
/*
 * A schema's fields. Before version 6 they have wider numbers and UTF-16 names, and may be arrays
 * only within the tag that version 5 added.
 */
#include <errno.h>

#include "nettrace/read/state.h"
#include "nettrace/read/values.h"

#define MIN_FIELD_SIZE 4

bool nt_malformed_schema(struct nt_schema_parser *parser, const char *what)
{
	return nt_reader_stop(parser->reader, NT_DAMAGED, parser->offset, "a schema with %s", what);
}

const char *nt_take_name(struct nt_reader *reader, struct rt_cursor *in)
{
	struct rt_buffer *text = &reader->scratch;

	if (!nt_is_old(reader))
		return nt_scope_text(reader, &reader->lasting, rt_take_string(in));
	if (nt_utf16_text(text, rt_take_utf16(in)))
		return nt_scope_text(reader, &reader->lasting, rt_cursor(text->data, text->size));
	nt_reader_fail(reader, -ENOMEM);
	return NULL;
}

struct nt_read_field *nt_add_fields(struct nt_schema_parser *parser, size_t count)
{
	parser->schema->field_count += count;
	return nt_scope_alloc(parser->reader, &parser->reader->lasting,
			      count * sizeof(struct nt_read_field));
}

/* A type that we do not know is no damage: only the payload from there on stays undecoded. */
static bool take_type(struct nt_schema_parser *parser, struct rt_cursor *in,
		      struct nt_read_field *field, unsigned depth)
{
	bool old = nt_is_old(parser->reader);
	uint32_t type = rt_take_uint(in, old ? 4 : 1);
	struct nt_read_field *element;

	if (depth > NT_READ_MAX_NESTING)
		return nt_malformed_schema(parser, "fields nested too deeply");
	/* Outside a tag an old array has no element type, and so is such a type. */
	if (old && type >= NT_ARRAY && type != NT_BOOL8 && !(type == NT_ARRAY && parser->tagged))
		return true;
	field->type = type;
	if (type == NT_OBJECT)
		return nt_take_members(parser, in, field, depth);
	if (type != NT_ARRAY && type != NT_FIXED_ARRAY && type != NT_REL_LOC && type != NT_DATA_LOC)
		return true;
	field->inner = element = nt_add_fields(parser, 1);
	if (!element || !take_type(parser, in, element, depth + 1))
		return false;
	if (type == NT_FIXED_ARRAY)
		field->count = rt_take_uint(in, 2);
	return true;
}

static bool take_member(struct nt_schema_parser *parser, struct rt_cursor *in,
			struct nt_read_field *member, unsigned depth)
{
	struct rt_cursor own;

	if (nt_is_old(parser->reader) && !parser->tagged)
		return take_type(parser, in, member, depth) &&
		       (member->name = nt_take_name(parser->reader, in));
	own = parser->tagged ? rt_take(in, rt_take_uint(in, 4) - 4) : rt_take_sized(in);
	member->name = nt_take_name(parser->reader, &own);
	return member->name && take_type(parser, &own, member, depth) &&
	       (!own.failed || nt_malformed_schema(parser, "a malformed field"));
}

bool nt_take_members(struct nt_schema_parser *parser, struct rt_cursor *in,
		     struct nt_read_field *object, unsigned depth)
{
	uint32_t count = rt_take_uint(in, nt_is_old(parser->reader) ? 4 : 2);
	struct nt_read_field *members;

	if (count > UINT16_MAX || count > rt_cursor_left(in) / MIN_FIELD_SIZE)
		return nt_malformed_schema(parser, "more fields than it has room for");
	object->count = count;
	object->inner = members = nt_add_fields(parser, count);
	for (size_t i = 0; members && i < count; i++)
		if (!take_member(parser, in, &members[i], depth + 1))
			return false;
	return members != NULL;
}
