/* SPDX-License-Identifier: MIT */
/* Decodes an event's payload by its schema. */
#pragma once

#include "nettrace/read/read.h"
#include "user/base/buffer.h"
#include "user/base/cursor.h"
#include "user/base/utf16.h"

enum nt_value_kind {
	NT_VALUE_BOOL,
	NT_VALUE_SIGNED,
	NT_VALUE_UNSIGNED,
	NT_VALUE_F32,
	NT_VALUE_F64,
	NT_VALUE_TEXT,	 /* also a GUID, a date or a decimal, in its usual form */
	NT_VALUE_LIST,	 /* its elements follow, without names */
	NT_VALUE_OBJECT, /* its members follow */
	NT_VALUE_END,	 /* of the innermost list or object */
};

struct nt_value {
	enum nt_value_kind kind;
	const char *name;
	union {
		int64_t i;
		uint64_t u; /* also a bool */
		double f;
		const char *text; /* UTF-8 if the writer kept to the format; holds for the call */
	};
	/* Only from nt_read_values_from(), and not at an end. A list or an object has no @bytes. */
	const struct nt_read_field *field;
	const uint8_t *bytes;
	size_t size;
};

typedef void nt_value_fn(void *context, const struct nt_value *value);

/* Writes 16 bytes in a GUID's usual form, and returns @text. */
char *nt_guid_text(const uint8_t *guid, char text[37]);
/* As nt_read_values(), from the member @first on, which is at @at. */
bool nt_read_values_from(const struct nt_read_event *event, size_t first, const uint8_t *at,
			 struct rt_buffer *scratch, nt_value_fn *visit, void *context);

/* UTF-16 @units as a C string in @text. NULL if memory ran out. */
static inline const char *nt_utf16_text(struct rt_buffer *text, struct rt_cursor units)
{
	rt_buffer_clear(text);
	rt_put_utf8_from_utf16(text, units);
	rt_put_uint(text, 0, 1);
	return text->failed ? NULL : (const char *)text->data;
}

static inline bool nt_set_value(struct nt_value *value, enum nt_value_kind kind, uint64_t bits)
{
	value->kind = kind;
	value->u = bits;
	return true;
}

/* Takes a number or a string, or fails @in. False for any other type. */
static inline __attribute__((always_inline)) bool nt_take_simple(struct rt_cursor *in,
								 const struct nt_read_field *field,
								 struct rt_buffer *text,
								 struct nt_value *value)
{
	const uint8_t *after;
	uint64_t bits;
	float single;

	value->name = field->name;
	switch (field->type) {
	case NT_BOOL8:
		return nt_set_value(value, NT_VALUE_BOOL, rt_take_uint(in, 1));
	case NT_BOOL32:
		return nt_set_value(value, NT_VALUE_BOOL, rt_take_uint(in, 4));
	case NT_I8:
		return nt_set_value(value, NT_VALUE_SIGNED, (int8_t)rt_take_uint(in, 1));
	case NT_I16:
		return nt_set_value(value, NT_VALUE_SIGNED, (int16_t)rt_take_uint(in, 2));
	case NT_I32:
		return nt_set_value(value, NT_VALUE_SIGNED, (int32_t)rt_take_uint(in, 4));
	case NT_I64:
		return nt_set_value(value, NT_VALUE_SIGNED, rt_take_uint(in, 8));
	case NT_VARINT:
		bits = rt_take_varuint(in);
		return nt_set_value(value, NT_VALUE_SIGNED, bits >> 1 ^ -(bits & 1));
	case NT_U8:
		return nt_set_value(value, NT_VALUE_UNSIGNED, rt_take_uint(in, 1));
	case NT_U16:
		return nt_set_value(value, NT_VALUE_UNSIGNED, rt_take_uint(in, 2));
	case NT_U32:
		return nt_set_value(value, NT_VALUE_UNSIGNED, rt_take_uint(in, 4));
	case NT_U64:
		return nt_set_value(value, NT_VALUE_UNSIGNED, rt_take_uint(in, 8));
	case NT_VARUINT:
		return nt_set_value(value, NT_VALUE_UNSIGNED, rt_take_varuint(in));
	case NT_F64:
		return nt_set_value(value, NT_VALUE_F64, rt_take_uint(in, 8));
	case NT_F32:
		bits = rt_take_uint(in, 4);
		memcpy(&single, &bits, sizeof(single));
		value->kind = NT_VALUE_F32;
		value->f = single;
		return true;
	case NT_UTF16_STRING:
		after = rt_narrow_string(text, in->at, in->end);
		if (after)
			in->at = after;
		else
			rt_cursor_fail(in);
		value->kind = NT_VALUE_TEXT;
		value->text = (char *)text->data;
		return true;
	default:
		return false;
	}
}

/*
 * Calls @visit for each value in turn. Returns false if the schema does not account for the whole
 * payload; the values before the mismatch are then visited, and every list and object is ended.
 * @scratch is the caller's to keep between calls, and to free.
 *
 * Most events have only numbers and strings, for which @visit is inlined too.
 */
static inline __attribute__((always_inline)) bool nt_read_values(const struct nt_read_event *event,
								 struct rt_buffer *scratch,
								 nt_value_fn *visit, void *context)
{
	const struct nt_read_field *members = event->schema->payload.inner;
	struct rt_cursor in = rt_cursor(event->payload, event->size);

	for (size_t i = 0, count = event->schema->payload.count; i < count; i++) {
		struct nt_value value;

		if (!nt_take_simple(&in, &members[i], scratch, &value))
			return nt_read_values_from(event, i, in.at, scratch, visit, context);
		if (in.failed)
			return false;
		visit(context, &value);
	}
	return !rt_cursor_left(&in);
}
