/* SPDX-License-Identifier: MIT */
/* Decodes an event's payload by its schema. */
#pragma once

#include "nettrace/buffer.h"
#include "nettrace/read/read.h"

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
};

typedef void nt_value_fn(void *context, const struct nt_value *value);

/*
 * Calls @visit for each value in turn. Returns false if the schema does not account for the whole
 * payload; the values before the mismatch are then visited, and every list and object is ended.
 * @scratch is the caller's to keep between calls, and to free.
 */
bool nt_read_values(const struct nt_read_event *event, struct nt_buffer *scratch,
		    nt_value_fn *visit, void *context);

/* Writes 16 bytes in a GUID's usual form, and returns @text. */
char *nt_guid_text(const uint8_t *guid, char text[37]);
/* Appends @size bytes of UTF-16 as UTF-8, without a terminator. */
void nt_put_utf16_as_utf8(struct nt_buffer *out, const uint8_t *units, size_t size);
