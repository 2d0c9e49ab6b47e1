// SPDX-License-Identifier: MIT
/* CPython describes the formats in Objects/lnotab_notes.txt and InternalDocs/code_objects.md. */
#include "user/profiler/runtimes/python/lines.h"

#include "bpf/python_layout.h"
#include "user/base/cursor.h"

#define NO_LINE (-128) /* in 3.10 */

/* The forms of an entry from 3.11. Those below the first stay on the line. */
enum form {
	SAME_LINE = 10, /* then one and two lines on */
	NO_COLUMNS = 13,
	LONG_FORM,
	NO_LOCATION,
};

/* Pairs of the bytes up to a change of line, and that change. */
static uint32_t line_3_9(struct rt_cursor *in, uint32_t line, uint32_t offset, bool whole)
{
	for (uint32_t at = 0; rt_cursor_left(in) >= 2; rt_take(in, 2)) {
		at += in->at[0];
		if (at > offset)
			return line;
		line += (int8_t)in->at[1];
	}
	return whole ? line : 0;
}

/* Pairs of a range's bytes, and the change of line at its start. */
static uint32_t line_3_10(struct rt_cursor *in, uint32_t line, uint32_t offset)
{
	for (uint32_t at = 0; rt_cursor_left(in) >= 2; rt_take(in, 2)) {
		int8_t change = (int8_t)in->at[1];

		at += in->at[0];
		line += change == NO_LINE ? 0 : change;
		if (at > offset)
			return change == NO_LINE ? 0 : line;
	}
	return 0;
}

/* Six bits to a byte, lowest first. The lowest of all is the sign. */
static uint32_t take_signed(struct rt_cursor *in)
{
	uint32_t value = 0, byte = 64;

	for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6) {
		byte = rt_take_uint(in, 1);
		value |= (byte & 63) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit. It has the form, and the count of instructions. */
static uint32_t line_3_11(struct rt_cursor *in, uint32_t line, uint32_t instruction)
{
	for (uint32_t at = 0; rt_cursor_left(in);) {
		uint32_t first = rt_take_uint(in, 1), form = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += take_signed(in);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		at += (first & 7) + 1;
		if (at > instruction)
			return form == NO_LOCATION || in->failed ? 0 : line;
	}
	return 0;
}

uint32_t rt_python_line(const struct rt_description *description, uint32_t place)
{
	struct rt_cursor in =
		rt_cursor(description->bytes + description->name_size + description->file_size,
			  description->table_size);
	uint32_t first = description->first_line;

	if (!place || place == RT_PLACES - 1)
		return place ? 0 : first;
	if (!description->has_table)
		return 0;
	if (description->version == RT_PYTHON_3(9))
		return line_3_9(&in, first, 2 * (place - 1),
				description->table_size < RT_MAX_LINE_TABLE);
	if (description->version == RT_PYTHON_3(10))
		return line_3_10(&in, first, 2 * (place - 1));
	return line_3_11(&in, first, place - 1);
}
