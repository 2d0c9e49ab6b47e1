// SPDX-License-Identifier: MIT
#include "user/session/schema.h"

#include <string.h>

#include "nettrace/text.h"

/* The provider's, the event's and each field's name follow, each with its NUL. */
struct packed {
	uint64_t keywords;
	uint16_t id;
	uint16_t level;
	uint32_t count;
	uint16_t types[RINGTRACE_MAX_FIELDS];
};

static void put_name(struct nt_buffer *out, const char *name)
{
	nt_put(out, name, strlen(name) + 1);
}

void rt_schema_pack(struct nt_buffer *out, const struct ringtrace_declaration *declaration)
{
	struct packed packed = {
		declaration->keywords, declaration->id, declaration->level, 0, { 0 }
	};

	for (; packed.count < RINGTRACE_MAX_FIELDS && declaration->fields[packed.count].name;
	     packed.count++)
		packed.types[packed.count] = declaration->fields[packed.count].type;
	nt_put(out, &packed, sizeof(packed));
	put_name(out, declaration->provider->name);
	put_name(out, declaration->name);
	for (size_t i = 0; i < packed.count; i++)
		put_name(out, declaration->fields[i].name);
}

static const char *take_name(const uint8_t **at, const uint8_t *end)
{
	const uint8_t *name = *at, *nul = memchr(name, 0, end - name);

	*at = nul ? nul + 1 : end;
	return nul ? (const char *)name : NULL;
}

static bool known_type(unsigned type)
{
	unsigned element = type & ~RINGTRACE_TYPE_ARRAY;

	return (element >= RINGTRACE_TYPE_I8 && element <= RINGTRACE_TYPE_F64) ||
	       type == RINGTRACE_TYPE_BOOL || type == RINGTRACE_TYPE_GUID ||
	       type == RINGTRACE_TYPE_STR || type == NT_OBJECT;
}

bool rt_schema_unpack(const uint8_t *bytes, size_t size, struct nt_schema *schema,
		      struct nt_field fields[RINGTRACE_MAX_FIELDS], struct rt_layout *layout)
{
	const uint8_t *end = bytes + size;
	struct packed packed;

	if (size < sizeof(packed))
		return false;
	memcpy(&packed, bytes, sizeof(packed));
	bytes += sizeof(packed);
	*schema = (struct nt_schema){
		.id = packed.id,
		.level = packed.level,
		.opcode = packed.level & RINGTRACE_START  ? NT_OPCODE_START
			  : packed.level & RINGTRACE_STOP ? NT_OPCODE_STOP
							  : 0,
		.keywords = packed.keywords,
		.fields = fields,
		.field_count = packed.count,
	};
	schema->provider = take_name(&bytes, end);
	schema->name = take_name(&bytes, end);
	if (!schema->name || packed.count > RINGTRACE_MAX_FIELDS)
		return false;

	*layout = (struct rt_layout){ .fixed = true, .count = packed.count };
	for (size_t i = 0; i < packed.count; i++) {
		unsigned type = layout->types[i] = packed.types[i];

		fields[i] =
			(struct nt_field){ take_name(&bytes, end),
					   type & RINGTRACE_TYPE_ARRAY ? NT_ARRAY : type, type };
		if (!fields[i].name || !known_type(type))
			return false;
		layout->fixed_size += nt_type_size(type);
		layout->fixed &= nt_type_size(type) != 0;
	}
	return true;
}

/* The size of the value at @in, or more than is @left if there is no such value. */
static size_t value_size(unsigned type, const uint8_t *in, size_t left, uint16_t *count)
{
	if (type == RINGTRACE_TYPE_STR)
		return strnlen((const char *)in, left) + 1;
	if (!(type & RINGTRACE_TYPE_ARRAY))
		return nt_type_size(type);
	if (left < sizeof(*count))
		return SIZE_MAX;
	memcpy(count, in, sizeof(*count));
	return *count > NT_MAX_ELEMENTS ? SIZE_MAX
					: sizeof(*count) + *count * nt_type_size((uint8_t)type);
}

long rt_payload_transcode(const struct rt_layout *layout, const uint8_t *in, size_t left,
			  uint8_t out[RT_TRANSCODE_ROOM])
{
	uint8_t *at = out;

	for (size_t i = 0; i < layout->count; i++) {
		unsigned type = layout->types[i];
		uint16_t count = 0;
		size_t size = value_size(type, in, left, &count);

		if (size > left)
			return -1;
		if (type == RINGTRACE_TYPE_STR) {
			at = nt_utf16_from_utf8(at, in, size - 1);
		} else {
			memcpy(at, in, size);
			if (type &
			    RINGTRACE_TYPE_ARRAY) /* the count that was checked, not a later one */
				memcpy(at, &count, sizeof(count));
			at += size;
		}
		in += size;
		left -= size;
	}
	return left ? -1 : at - out;
}
