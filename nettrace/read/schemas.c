// SPDX-License-Identifier: MIT
/* Metadata rows. */
#include <inttypes.h>

#include "nettrace/read/state.h"

/* collect-linux declares the Universal providers' counted strings as single characters. */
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

/* What follows its name. */
static bool take_schema(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	struct rt_cursor options;

	if (!nt_take_members(parser, row, &parser->schema->payload, 0))
		return false;
	correct_strings(parser->schema);
	options = rt_take_sized(row);
	take_options(parser, &options);
	return !options.failed || nt_malformed_schema(parser, "a malformed row");
}

static bool take_tag(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	uint32_t size = rt_take_uint(row, 4), kind = rt_take_uint(row, 1);
	struct rt_cursor tag = rt_take(row, size);

	parser->tagged = true;
	if (kind == NT_SCHEMA_TAG_OPCODE)
		parser->schema->opcode = rt_take_uint(&tag, 1);
	return kind != NT_SCHEMA_TAG_FIELDS ||
	       nt_take_members(parser, &tag, &parser->schema->payload, 0);
}

unsigned nt_opcode_by_name(const char *name)
{
	const char *ending = strrchr(name, 'S') ?: "";

	if (!strcmp(ending, "Start"))
		return NT_OPCODE_START;
	return strcmp(ending, "Stop") != 0 ? 0 : NT_OPCODE_STOP;
}

static bool take_old_schema(struct nt_schema_parser *parser, struct rt_cursor *row)
{
	struct nt_read_schema *schema = parser->schema;
	bool sound;

	schema->keywords = rt_take_uint(row, 8);
	schema->version = (uint8_t)rt_take_uint(row, 4);
	schema->level = (uint8_t)rt_take_uint(row, 4);
	schema->opcode = nt_opcode_by_name(schema->name); /* unless a tag says otherwise */
	sound = !rt_cursor_left(row) || nt_take_members(parser, row, &schema->payload, 0);
	while (sound && rt_cursor_left(row))
		sound = take_tag(parser, row);
	return sound && (!row->failed || nt_malformed_schema(parser, "a malformed row"));
}

/* A row that comes again, after its id was forgotten, is the same schema. */
static void *intern_schema(struct nt_reader *reader, struct rt_cursor row, uint64_t offset)
{
	void **slot = nt_scope_slot(reader, &reader->lasting, row.at, rt_cursor_left(&row));
	struct nt_schema_parser parser = { .reader = reader, .offset = offset };
	struct nt_read_schema *schema;

	if (!slot || *slot)
		return slot ? *slot : NULL;
	parser.schema = schema = nt_scope_alloc(reader, &reader->lasting, sizeof(*schema));
	if (!schema)
		return NULL;
	schema->payload.type = NT_OBJECT;
	schema->provider = nt_take_name(reader, &row);
	schema->id = nt_is_old(reader) ? rt_take_uint(&row, 4) : rt_take_varuint(&row);
	schema->name = nt_take_name(reader, &row);
	if (!schema->provider || !schema->name ||
	    !(nt_is_old(reader) ? take_old_schema : take_schema)(&parser, &row) ||
	    !nt_complete_schema(&parser))
		return NULL;
	schema->index = reader->schema_count++;
	return *slot = schema;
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
