// SPDX-License-Identifier: MIT
#include "user/protocol/records/schema.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "user/base/dict.h"

/* Above the ids that people choose, and below those that a writer gives out when two clash. */
#define FIRST_DYNAMIC_ID 0x4000
#define DYNAMIC_IDS 0x8000

/* The provider's, the event's and each field's name follow, each with its NUL. */
struct packed {
	uint64_t keywords;
	uint16_t id;
	uint16_t level;
	uint32_t count;
	uint16_t types[RINGTRACE_MAX_FIELDS];
};

bool rt_schema_is_type(unsigned type)
{
	unsigned element = type & ~RINGTRACE_TYPE_ARRAY;

	return (element >= RINGTRACE_TYPE_I8 && element <= RINGTRACE_TYPE_F64) ||
	       type == RINGTRACE_TYPE_BOOL || type == RINGTRACE_TYPE_GUID ||
	       type == RINGTRACE_TYPE_STR;
}

bool rt_schema_same(const struct ringtrace_declaration *a, const struct ringtrace_declaration *b)
{
	const struct ringtrace_field *x = a->fields, *y = b->fields;

	if (a->id != b->id || a->level != b->level || a->keywords != b->keywords ||
	    strcmp(a->name, b->name) != 0 ||
	    (a->provider != b->provider && strcmp(a->provider->name, b->provider->name) != 0))
		return false;
	for (; x->name && y->name; x++, y++)
		if (x->type != y->type || strcmp(x->name, y->name) != 0)
			return false;
	return !x->name && !y->name;
}

uint64_t rt_schema_hash(const struct ringtrace_declaration *declaration)
{
	uint64_t hash = rt_hash(declaration->name, strlen(declaration->name),
				declaration->keywords ^ (uint64_t)declaration->level << 48 ^
					(uint64_t)declaration->id << 32);

	for (const struct ringtrace_field *field = declaration->fields; field->name; field++)
		hash = rt_hash(field->name, strlen(field->name), hash + field->type * 1024ull);
	return hash;
}

uint32_t rt_schema_id(const struct ringtrace_declaration *declaration)
{
	return declaration->level & RINGTRACE_DYNAMIC_
		       ? FIRST_DYNAMIC_ID + rt_schema_hash(declaration) % DYNAMIC_IDS
		       : declaration->id;
}

static void put_name(struct rt_buffer *out, const char *name)
{
	rt_put(out, name, strlen(name) + 1);
}

void rt_schema_pack(struct rt_buffer *out, const struct ringtrace_declaration *declaration)
{
	struct packed packed = {
		declaration->keywords, rt_schema_id(declaration), declaration->level, 0, { 0 }
	};

	for (; packed.count < RINGTRACE_MAX_FIELDS && declaration->fields[packed.count].name;
	     packed.count++)
		packed.types[packed.count] = declaration->fields[packed.count].type;
	rt_put(out, &packed, sizeof(packed));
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

void rt_layout_add(struct rt_layout *layout, unsigned type)
{
	layout->types[layout->count++] = type;
	layout->fixed_size += nt_type_size(type);
	layout->fixed &= nt_type_size(type) != 0;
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

	*layout = (struct rt_layout){ .fixed = true, .dynamic = packed.level & RINGTRACE_DYNAMIC_ };
	layout->mangled = packed.count == 1 && *packed.types == RT_TYPE_MANGLED;
	for (size_t i = 0; i < packed.count; i++) {
		unsigned type = layout->mangled ? RINGTRACE_TYPE_STR : packed.types[i];

		fields[i] =
			(struct nt_field){ take_name(&bytes, end),
					   type & RINGTRACE_TYPE_ARRAY ? NT_ARRAY : type, type };
		if (!fields[i].name || (!rt_schema_is_type(type) && type != NT_OBJECT))
			return false;
		rt_layout_add(layout, type);
	}
	return true;
}

/* A place in a payload that lies in pieces. */
struct place {
	const struct iovec *piece;
	size_t offset; /* in @piece, or past its end */
	size_t left;   /* in all */
};

static inline bool skip(struct place *place, size_t size)
{
	if (size > place->left)
		return false;
	place->left -= size;
	place->offset += size;
	while (place->left && place->offset >= place->piece->iov_len)
		place->offset -= place->piece++->iov_len;
	return true;
}

static const uint8_t *here(const struct place *place)
{
	return (const uint8_t *)place->piece->iov_base + place->offset;
}

static bool skip_text(struct place *place)
{
	while (place->left) {
		size_t most = MIN(place->piece->iov_len - place->offset, place->left);
		size_t length = strnlen((const char *)here(place), most);

		skip(place, MIN(length + 1, most));
		if (length < most)
			return true;
	}
	return false;
}

/* Text or an array. */
static int skip_sized(struct place *place, unsigned type)
{
	size_t count = 0;

	if (type == RINGTRACE_TYPE_STR)
		return skip_text(place) ? 0 : -EINVAL;
	for (unsigned shift = 0; shift < 16 && place->left; shift += 8) {
		count |= (size_t)*here(place) << shift;
		skip(place, 1);
		if (shift && skip(place, count * nt_type_size((uint8_t)type)))
			return count > NT_MAX_ELEMENTS ? -EMSGSIZE : 0;
	}
	return -EINVAL;
}

int rt_payload_check(const struct rt_layout *layout, const struct iovec *pieces, size_t count)
{
	struct place place = { pieces, 0, 0 };
	size_t fixed = 0; /* bytes of numbers that are yet to be skipped */
	int err = 0;

	if (count > RINGTRACE_MAX_PIECES || (count && !pieces))
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		if (pieces[i].iov_len > RINGTRACE_MAX_PAYLOAD - place.left)
			return -EMSGSIZE;
		if (pieces[i].iov_len && !pieces[i].iov_base)
			return -EINVAL;
		place.left += pieces[i].iov_len;
	}
	if (layout->fixed)
		return place.left == layout->fixed_size ? 0 : -EINVAL;
	for (size_t i = 0; i < layout->count && !err; i++) {
		size_t size = nt_type_size(layout->types[i]);

		fixed += size;
		if (size)
			continue;
		err = skip(&place, fixed) ? skip_sized(&place, layout->types[i]) : -EINVAL;
		fixed = 0;
	}
	return err ?: place.left != fixed ? -EINVAL : 0;
}

void (*rt_type_demangler)(char name[RT_TYPE_NAME_SIZE]);
