// SPDX-License-Identifier: MIT
/* Metadata rows. */
#include <inttypes.h>

#include "nettrace/read/state.h"

#define MIN_FIELD_SIZE 4

bool nt_malformed_schema(struct nt_schema_parser *parser, const char *what)
{
	return nt_reader_stop(parser->reader, NT_DAMAGED, parser->offset, "a schema with %s", what);
}

static const char *take_text(struct nt_schema_parser *parser, struct rt_cursor *in)
{
	return nt_scope_text(parser->reader, &parser->reader->lasting, rt_take_string(in));
}

struct nt_read_field *nt_add_fields(struct nt_schema_parser *parser, size_t count)
{
	parser->schema->field_count += count;
	return nt_scope_alloc(parser->reader, &parser->reader->lasting,
			      count * sizeof(struct nt_read_field));
}

static bool take_type(struct nt_schema_parser *parser, struct rt_cursor *in,
		      struct nt_read_field *field, unsigned depth);

static bool take_members(struct nt_schema_parser *parser, struct rt_cursor *in,
			 struct nt_read_field *object, unsigned depth)
{
	struct nt_read_field *members;

	object->count = rt_take_uint(in, 2);
	if (object->count > rt_cursor_left(in) / MIN_FIELD_SIZE)
		return nt_malformed_schema(parser, "more fields than it has room for");
	object->inner = members = nt_add_fields(parser, object->count);
	for (size_t i = 0; members && i < object->count; i++) {
		struct rt_cursor member = rt_take_sized(in);

		members[i].name = take_text(parser, &member);
		if (!members[i].name || !take_type(parser, &member, &members[i], depth + 1))
			return false;
		if (member.failed)
			return nt_malformed_schema(parser, "a malformed field");
	}
	return members != NULL;
}

static bool take_element(struct nt_schema_parser *parser, struct rt_cursor *in,
			 struct nt_read_field *array, unsigned depth)
{
	struct nt_read_field *element = nt_add_fields(parser, 1);

	if (!element || !take_type(parser, in, element, depth + 1))
		return false;
	array->inner = element;
	if (array->type == NT_FIXED_ARRAY)
		array->count = rt_take_uint(in, 2);
	return true;
}

/* A type that we do not know is no damage: only the payload from there on stays undecoded. */
static bool take_type(struct nt_schema_parser *parser, struct rt_cursor *in,
		      struct nt_read_field *field, unsigned depth)
{
	if (depth > NT_READ_MAX_NESTING)
		return nt_malformed_schema(parser, "fields nested too deeply");
	field->type = rt_take_uint(in, 1);
	switch (field->type) {
	case NT_OBJECT:
		return take_members(parser, in, field, depth);
	case NT_ARRAY:
	case NT_FIXED_ARRAY:
	case NT_REL_LOC:
	case NT_DATA_LOC:
		return take_element(parser, in, field, depth);
	default:
		return true;
	}
}

/* collect-linux declares the Universal providers' strings, which follow their length, as one unit.
 */
static void correct_strings(struct nt_read_schema *schema)
{
	static const struct nt_read_field unit = { .type = NT_UTF8_UNIT };
	struct nt_read_field *fields = (struct nt_read_field *)schema->payload.inner;

	if (strcmp(schema->provider, NT_PROVIDER_SYSTEM) != 0 &&
	    strcmp(schema->provider, NT_PROVIDER_VALUES) != 0)
		return;
	for (size_t i = 0; i < schema->payload.count; i++) {
		if (fields[i].type == NT_UTF8_UNIT) {
			fields[i] =
				(struct nt_read_field){ fields[i].name, NT_ARRAY, .inner = &unit };
			schema->field_count++;
		}
	}
}

static void take_options(struct nt_schema_parser *parser, struct rt_cursor *in)
{
	struct nt_read_schema *schema = parser->schema;

	while (rt_cursor_left(in)) {
		switch (rt_take_uint(in, 1)) {
		case NT_META_OPCODE:
			schema->opcode = rt_take_uint(in, 1);
			break;
		case NT_META_KEYWORDS:
			schema->keywords = rt_take_uint(in, 8);
			break;
		case NT_META_LEVEL:
			schema->level = rt_take_uint(in, 1);
			break;
		case NT_META_VERSION:
			schema->version = rt_take_uint(in, 1);
			break;
		case NT_META_KEY_VALUE:
			rt_take_string(in);
			/* fall through */
		case NT_META_TEMPLATE:
		case NT_META_DESCRIPTION:
			rt_take_string(in);
			break;
		case NT_META_GUID:
			schema->guid = (const uint8_t *)nt_scope_text(
				parser->reader, &parser->reader->lasting, rt_take(in, 16));
			break;
		default: /* of unknown size, so it hides the rest */
			return;
		}
	}
}

static bool take_schema(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	struct nt_read_schema *schema = parser->schema;
	struct rt_cursor options;

	schema->provider = take_text(parser, row);
	schema->id = rt_take_varuint(row);
	schema->name = take_text(parser, row);
	if (!schema->provider || !schema->name || !take_members(parser, row, &schema->payload, 0))
		return false;
	correct_strings(schema);
	options = rt_take_sized(row);
	take_options(parser, &options);
	return !options.failed || nt_malformed_schema(parser, "a malformed row");
}

/* A row that comes again, after its id was forgotten, is the same schema. */
static void *intern_schema(struct nt_reader *reader, struct rt_cursor row, uint64_t offset)
{
	void **slot = nt_scope_slot(reader, &reader->lasting, row.at, rt_cursor_left(&row));
	struct nt_schema_parser parser = { .reader = reader, .offset = offset };

	if (!slot || *slot)
		return slot ? *slot : NULL;
	parser.schema = nt_scope_alloc(reader, &reader->lasting, sizeof(*parser.schema));
	if (!parser.schema)
		return NULL;
	parser.schema->payload.type = NT_OBJECT;
	if (!(nt_is_old(reader) ? nt_take_old_schema : take_schema)(&parser, &row) ||
	    !nt_complete_schema(&parser))
		return NULL;
	parser.schema->index = reader->schema_count++;
	return *slot = parser.schema;
}

bool nt_read_schema(struct nt_reader *reader, struct rt_cursor row, uint64_t offset)
{
	uint64_t id = nt_is_old(reader) ? rt_take_uint(&row, 4) : rt_take_varuint(&row);
	void *schema = intern_schema(reader, row, offset);
	void *known = nt_scope_find(&reader->schemas, id);

	if (known && known != schema)
		return nt_reader_stop(reader, NT_DAMAGED, offset,
				      "schema %" PRIu64 " is defined twice", id);
	return nt_scope_define(reader, &reader->schemas, id, schema);
}

void nt_read_schemas(struct nt_reader *reader, const struct nt_read_block *block)
{
	struct rt_cursor in = rt_cursor(block->data, block->size);

	if (rt_take_sized(&in).failed)
		nt_reader_stop(reader, NT_DAMAGED, block->offset, "a malformed metadata block");
	while (rt_cursor_left(&in) && !reader->ended) {
		uint64_t offset = nt_offset(block, in.at);

		nt_read_schema(reader, rt_take_sized(&in), offset);
	}
}
