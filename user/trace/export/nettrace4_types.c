// SPDX-License-Identifier: MIT
#include "user/trace/export/nettrace4_types.h"

#include "nettrace/read/values.h"

struct converter {
	struct rt_buffer *out;
	size_t depth;
	/* Where each open list's count is, + 1; 0 for objects. */
	size_t counts[NT_READ_MAX_NESTING + 2];
};

void rt_v4_put_text(struct rt_buffer *out, const char *text)
{
	size_t size = strlen(text);
	uint8_t *at = rt_buffer_extend(out, 2 * (size + 1));

	if (at)
		out->size = rt_utf16_from_utf8(at, (const void *)text, size) - out->data;
}

static unsigned old_type(const struct nt_read_field *field)
{
	switch (field->type) {
	case NT_BOOL8:
		return NT_BOOL32;
	case NT_VARINT:
		return NT_I64;
	case NT_VARUINT:
		return NT_U64;
	case NT_UTF8_UNIT:
		return NT_UTF16_STRING;
	case NT_ARRAY:
	case NT_FIXED_ARRAY:
	case NT_REL_LOC:
	case NT_DATA_LOC:
		return field->inner->type == NT_UTF8_UNIT ? NT_UTF16_STRING : NT_ARRAY;
	default:
		return field->type;
	}
}

unsigned rt_v4_needs(const struct nt_read_field *field)
{
	bool array = old_type(field) == NT_ARRAY;
	unsigned needs =
		(array ? RT_V4_TAG : 0) | (old_type(field) != field->type ? RT_V4_CONVERSION : 0);

	for (size_t i = 0; i < (field->type == NT_OBJECT ? field->count : array); i++)
		needs |= rt_v4_needs(&field->inner[i]);
	return needs;
}

static void set_size(struct rt_buffer *out, size_t at, uint32_t size)
{
	if (!out->failed)
		memcpy(out->data + at, &size, sizeof(size));
}

static void put_members(struct rt_buffer *out, const struct nt_read_field *object, bool tagged);

static void put_type(struct rt_buffer *out, const struct nt_read_field *field, bool tagged)
{
	rt_put_uint(out, old_type(field), 4);
	if (field->type == NT_OBJECT)
		put_members(out, field, tagged);
	else if (old_type(field) == NT_ARRAY)
		put_type(out, field->inner, tagged);
}

static void put_members(struct rt_buffer *out, const struct nt_read_field *object, bool tagged)
{
	rt_put_uint(out, object->count, 4);
	for (size_t i = 0; i < object->count; i++) {
		const struct nt_read_field *field = &object->inner[i];
		size_t start = out->size;

		if (tagged) {
			rt_put_uint(out, 0, 4);
			rt_v4_put_text(out, field->name);
			put_type(out, field, tagged);
			set_size(out, start, out->size - start);
		} else {
			put_type(out, field, tagged);
			rt_v4_put_text(out, field->name);
		}
	}
}

void rt_v4_put_schema(struct rt_buffer *out, uint32_t id, const struct nt_schema *schema)
{
	const struct nt_read_field none = { .type = NT_OBJECT },
				   *payload = schema->payload ?: &none;
	bool tagged = rt_v4_needs(payload) & RT_V4_TAG;

	rt_put_uint(out, id, 4);
	rt_v4_put_text(out, schema->provider);
	rt_put_uint(out, schema->id, 4);
	rt_v4_put_text(out, schema->name);
	rt_put_uint(out, schema->keywords, 8);
	rt_put_uint(out, schema->version, 4);
	rt_put_uint(out, schema->level, 4);
	put_members(out, tagged ? &none : payload, false);
	if (schema->opcode) {
		rt_put_uint(out, 1, 4);
		rt_put(out, (uint8_t[]){ NT_SCHEMA_TAG_OPCODE, schema->opcode }, 2);
	}
	if (tagged) {
		size_t start = out->size;

		rt_put(out, (uint8_t[]){ 0, 0, 0, 0, NT_SCHEMA_TAG_FIELDS }, 5);
		put_members(out, payload, true);
		set_size(out, start, out->size - start - 5);
	}
}

static void count_element(const struct converter *converter)
{
	size_t at = converter->counts[converter->depth];
	uint8_t *count = at && !converter->out->failed ? converter->out->data + at - 1 : NULL;

	if (count && !++count[0])
		count[1]++;
}

static void convert(void *context, const struct nt_value *value)
{
	struct converter *converter = context;
	struct rt_buffer *out = converter->out;
	unsigned type;

	if (out->size > NT_MAX_PAYLOAD)
		return;
	if (value->kind == NT_VALUE_END) {
		converter->depth--;
		return;
	}
	count_element(converter);
	type = old_type(value->field);
	if (value->kind == NT_VALUE_LIST || value->kind == NT_VALUE_OBJECT)
		converter->counts[++converter->depth] = type == NT_ARRAY ? out->size + 1 : 0;
	if (type == NT_ARRAY) /* an array of UTF-16 units comes whole */
		rt_put_uint(out, value->size / 2, 2);
	if (type == NT_ARRAY || type == value->field->type)
		rt_put(out, value->bytes, value->size);
	else if (type == NT_UTF16_STRING)
		rt_v4_put_text(out, value->text);
	else
		rt_put_uint(out, value->u, nt_type_size(type));
}

void rt_v4_put_payload(struct rt_buffer *out, const struct nt_read_event *event,
		       struct rt_buffer *scratch)
{
	nt_read_values_from(event, 0, event->payload, scratch, convert,
			    &(struct converter){ .out = out });
	out->failed |= scratch->failed;
}
