// SPDX-License-Identifier: MIT
#include "nettrace/read/values.h"

#include <stdio.h>
#include <sys/param.h>

#define DECIMAL 15 /* a type that version 6 dropped */
#define MAX_STEPS (1 << 20)
#define SECONDS_FROM_1601_TO_1970 11644473600

struct decoder {
	struct rt_cursor payload;
	const uint8_t *reached; /* by a location */
	size_t steps; /* left; empty objects and overlapping locations make values from nothing */
	struct rt_buffer *text;
	nt_value_fn *visit;
	void *context;
};

char *nt_guid_text(const uint8_t *guid, char text[37])
{
	struct rt_cursor in = rt_cursor(guid, 16);
	uint32_t a = rt_take_uint(&in, 4);
	uint16_t b = rt_take_uint(&in, 2), c = rt_take_uint(&in, 2);
	unsigned long long rest = __builtin_bswap64(rt_take_uint(&in, 8));

	snprintf(text, 37, "%08x-%04x-%04x-%04llx-%012llx", a, b, c, rest >> 48,
		 rest & 0xffffffffffff);
	return text;
}

/* A Windows FILETIME, as .NET writes it and TraceEvent reads it, whatever the format says. */
static void put_date(struct rt_buffer *out, uint64_t ticks)
{
	time_t seconds = (time_t)(ticks / 10000000) - SECONDS_FROM_1601_TO_1970;
	struct tm date;
	char text[40];

	rt_put(out, text, strftime(text, sizeof(text), "%FT%T", gmtime_r(&seconds, &date)));
	rt_put(out, text, snprintf(text, sizeof(text), ".%07uZ", (unsigned)(ticks % 10000000)));
}

/* .NET's: a sign and a power of ten, then 96 bits with the high 32 first. */
static void put_decimal(struct rt_buffer *out, struct rt_cursor *in)
{
	uint32_t flags = rt_take_uint(in, 4);
	__uint128_t value = (__uint128_t)rt_take_uint(in, 4) << 64;
	int scale = (uint8_t)(flags >> 16);
	char text[UINT8_MAX + 4], *end = text + sizeof(text), *at = end;

	value |= rt_take_uint(in, 8);
	for (int digit = 0; value || digit <= scale; digit++, value /= 10) {
		if (digit && digit == scale)
			*--at = '.';
		*--at = (char)('0' + value % 10);
	}
	if (flags >> 31)
		*--at = '-';
	rt_put(out, at, end - at);
}

/* Takes @field as one text of @count values of @type. */
static bool take_text(struct decoder *decoder, struct rt_cursor *in,
		      const struct nt_read_field *field, unsigned type, size_t count)
{
	struct rt_buffer *text = decoder->text;
	const uint8_t *start = in->at;
	char *end;

	rt_buffer_clear(text);
	if (type == NT_GUID && !rt_take(in, 16).failed)
		rt_put(text, nt_guid_text(start, (char[37]){ 0 }), 36);
	else if (type == NT_DATETIME)
		put_date(text, rt_take_uint(in, 8));
	else if (type == DECIMAL)
		put_decimal(text, in);
	else if (type == NT_UTF16_UNIT)
		rt_put_utf8_from_utf16(text, rt_take(in, 2 * count));
	else if (!rt_take(in, count).failed)
		rt_put(text, in->at - count, count);
	end = rt_buffer_extend(text, 1);
	if (in->failed || text->failed)
		return false;
	*end = '\0';
	decoder->steps -= MIN(decoder->steps, count);
	decoder->visit(decoder->context,
		       &(struct nt_value){ NT_VALUE_TEXT, field->name, .text = (char *)text->data,
					   field, start, in->at - start });
	return true;
}

static bool take_value(struct decoder *decoder, struct rt_cursor *in,
		       const struct nt_read_field *field);

/* From @first on. */
static bool take_members(struct decoder *decoder, struct rt_cursor *in,
			 const struct nt_read_field *object, size_t first)
{
	for (size_t i = first; i < object->count; i++)
		if (!take_value(decoder, in, &object->inner[i]))
			return false;
	return true;
}

static void mark(struct decoder *decoder, enum nt_value_kind kind,
		 const struct nt_read_field *field)
{
	decoder->visit(decoder->context, &(struct nt_value){ .kind = kind,
							     .name = field ? field->name : NULL,
							     .field = field });
}

static bool take_object(struct decoder *decoder, struct rt_cursor *in,
			const struct nt_read_field *object)
{
	bool sound;

	mark(decoder, NT_VALUE_OBJECT, object);
	sound = take_members(decoder, in, object, 0);
	mark(decoder, NT_VALUE_END, NULL);
	return sound;
}

/* A @count of SIZE_MAX takes all that is left. */
static bool take_array(struct decoder *decoder, struct rt_cursor *in,
		       const struct nt_read_field *array, size_t count)
{
	unsigned type = array->inner->type;
	bool all = count == SIZE_MAX, sound = true;

	if (in->failed)
		return false;
	if (type == NT_UTF8_UNIT || type == NT_UTF16_UNIT)
		return take_text(decoder, in, array, type,
				 all ? rt_cursor_left(in) >> (type == NT_UTF16_UNIT) : count);
	mark(decoder, NT_VALUE_LIST, array);
	for (size_t i = 0; sound && (all ? rt_cursor_left(in) > 0 : i < count); i++)
		sound = take_value(decoder, in, array->inner);
	mark(decoder, NT_VALUE_END, NULL);
	return sound;
}

static bool take_location(struct decoder *decoder, struct rt_cursor *in,
			  const struct nt_read_field *array)
{
	size_t position = rt_take_uint(in, 2), size = rt_take_uint(in, 2);
	struct rt_cursor rest = decoder->payload, elements;

	if (array->type == NT_REL_LOC)
		rest.at = in->at;
	rt_take(&rest, position);
	elements = rt_take(&rest, size);
	decoder->reached = MAX(decoder->reached, rest.at);
	return !in->failed && take_array(decoder, &elements, array, SIZE_MAX);
}

static bool take_value(struct decoder *decoder, struct rt_cursor *in,
		       const struct nt_read_field *field)
{
	struct nt_value value = { .field = field, .bytes = in->at };

	if (!decoder->steps)
		return false;
	decoder->steps--;
	switch (field->type) {
	case NT_OBJECT:
		return take_object(decoder, in, field);
	case NT_ARRAY:
		return take_array(decoder, in, field, rt_take_uint(in, 2));
	case NT_FIXED_ARRAY:
		return take_array(decoder, in, field, field->count);
	case NT_REL_LOC:
	case NT_DATA_LOC:
		return take_location(decoder, in, field);
	case NT_UTF16_UNIT:
	case NT_UTF8_UNIT:
	case NT_GUID:
	case NT_DATETIME:
	case DECIMAL:
		return take_text(decoder, in, field, field->type, 1);
	default:
		if (!nt_take_simple(in, field, decoder->text, &value) || in->failed)
			return false;
		value.size = in->at - value.bytes;
		decoder->visit(decoder->context, &value);
		return true;
	}
}

bool nt_read_values_from(const struct nt_read_event *event, size_t first, const uint8_t *at,
			 struct rt_buffer *scratch, nt_value_fn *visit, void *context)
{
	struct rt_cursor payload = rt_cursor(event->payload, event->size),
			 in = { at, payload.end, false };
	size_t steps = (size_t)event->size * NT_READ_MAX_NESTING + event->schema->field_count;
	struct decoder decoder = { payload, at,	   MIN(steps, MAX_STEPS) - first,
				   scratch, visit, context };

	return take_members(&decoder, &in, &event->schema->payload, first) &&
	       MAX(in.at, decoder.reached) == in.end;
}
