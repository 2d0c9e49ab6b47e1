// SPDX-License-Identifier: MIT
#include "user/trace/export/nettrace4_types.h"

#include "nettrace/read/values.h"
#include "user/base/cursor.h"
#include "user/base/utf16.h"

#define TAG_OPCODE 1
#define TAG_FIELDS 2 /* a second list of fields, which may hold arrays */
#define MAX_STEPS (1 << 20)

struct converter {
	struct rt_buffer *out;
	struct rt_cursor payload;
	size_t steps; /* left; arrays of empty objects make values from nothing */
};

static void put_utf8_as_utf16(struct rt_buffer *out, const void *text, size_t size)
{
	uint8_t *at = rt_buffer_extend(out, 2 * (size + 1));

	if (at)
		out->size = rt_utf16_from_utf8(at, text, size) - out->data;
}

void rt_v4_put_text(struct rt_buffer *out, const char *text)
{
	put_utf8_as_utf16(out, text, strlen(text));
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

static size_t inner_count(const struct nt_read_field *field)
{
	return field->type == NT_OBJECT ? field->count : old_type(field) == NT_ARRAY;
}

bool rt_v4_lacks(const struct nt_read_field *field)
{
	for (size_t i = 0; i < inner_count(field); i++)
		if (rt_v4_lacks(&field->inner[i]))
			return true;
	return old_type(field) != field->type;
}

static bool has_array(const struct nt_read_field *field)
{
	for (size_t i = 0; i < inner_count(field); i++)
		if (has_array(&field->inner[i]))
			return true;
	return old_type(field) == NT_ARRAY;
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
	bool tagged = has_array(payload);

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
		rt_put(out, (uint8_t[]){ TAG_OPCODE, schema->opcode }, 2);
	}
	if (tagged) {
		size_t start = out->size;

		rt_put(out, (uint8_t[]){ 0, 0, 0, 0, TAG_FIELDS }, 5);
		put_members(out, payload, true);
		set_size(out, start, out->size - start - 5);
	}
}

static bool convert(struct converter *converter, struct rt_cursor *in,
		    const struct nt_read_field *field);

/* A @count of SIZE_MAX takes all that is left. */
static bool convert_array(struct converter *converter, struct rt_cursor *in,
			  const struct nt_read_field *element, size_t count)
{
	struct rt_buffer *out = converter->out;
	bool all = count == SIZE_MAX;
	uint16_t done = 0;
	size_t start = out->size;

	if (element->type == NT_UTF8_UNIT) {
		struct rt_cursor text = rt_take(in, all ? rt_cursor_left(in) : count);

		if (!text.failed)
			put_utf8_as_utf16(out, text.at,
					  strnlen((char *)text.at, rt_cursor_left(&text)));
		return !text.failed;
	}
	rt_put_uint(out, 0, sizeof(done));
	for (; all ? rt_cursor_left(in) > 0 : done < count; done++)
		if (!convert(converter, in, element))
			return false;
	if (!out->failed)
		memcpy(out->data + start, &done, sizeof(done));
	return !in->failed;
}

static bool convert_location(struct converter *converter, struct rt_cursor *in,
			     const struct nt_read_field *array)
{
	size_t position = rt_take_uint(in, 2), size = rt_take_uint(in, 2);
	struct rt_cursor elements = array->type == NT_REL_LOC ? *in : converter->payload;

	rt_take(&elements, position);
	elements = rt_take(&elements, size);
	return !in->failed && convert_array(converter, &elements, array->inner, SIZE_MAX);
}

static bool convert_scalar(struct rt_buffer *out, struct rt_cursor *in,
			   const struct nt_read_field *field)
{
	const uint8_t *start = in->at;
	uint64_t number = 0;

	if (field->type == NT_UTF16_STRING)
		rt_take_utf16(in);
	else if (field->type == NT_VARINT || field->type == NT_VARUINT)
		number = rt_take_varuint(in);
	else if (field->type == NT_BOOL8)
		number = rt_take_uint(in, 1);
	else
		rt_take(in, nt_type_size(field->type));
	if (in->failed)
		return false;
	if (field->type == NT_VARINT)
		number = number >> 1 ^ -(number & 1);
	if (old_type(field) == field->type)
		rt_put(out, start, in->at - start);
	else
		rt_put_uint(out, number, nt_type_size(old_type(field)));
	return true;
}

static bool convert(struct converter *converter, struct rt_cursor *in,
		    const struct nt_read_field *field)
{
	if (!converter->steps-- || converter->out->size > NT_MAX_PAYLOAD)
		return false;
	switch (field->type) {
	case NT_OBJECT:
		for (size_t i = 0; i < field->count; i++)
			if (!convert(converter, in, &field->inner[i]))
				return false;
		return true;
	case NT_UTF8_UNIT:
		return convert_array(converter, in, field, 1);
	case NT_ARRAY:
		return convert_array(converter, in, field->inner, rt_take_uint(in, 2));
	case NT_FIXED_ARRAY:
		return convert_array(converter, in, field->inner, field->count);
	case NT_REL_LOC:
	case NT_DATA_LOC:
		return convert_location(converter, in, field);
	default:
		return convert_scalar(converter->out, in, field);
	}
}

void rt_v4_put_payload(struct rt_buffer *out, const struct nt_read_event *event)
{
	struct rt_cursor in = rt_cursor(event->payload, event->size);
	size_t steps = (size_t)event->size * NT_READ_MAX_NESTING + event->schema->field_count + 1;

	convert(&(struct converter){ out, in, steps < MAX_STEPS ? steps : MAX_STEPS }, &in,
		&event->schema->payload);
}
