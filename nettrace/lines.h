/* SPDX-License-Identifier: MIT */
/*
 * The events that give native code its lines and inlined calls. They fill a line table for each
 * ELF file, by offset in that file, so processes share one. Only LineTable and Parameters come
 * before the stacks that need them; the others may come at any time up to the segment's end.
 */
#pragma once

#include "nettrace/clr.h"
#include "nettrace/rows.h"
#include "user/include/ringtrace.h"

/* Of NT_PROVIDER_CODE. A table's key is random, so that traces can be joined as they are. */
enum nt_lines_event {
	/* u64 Table, u64 Address: the process's mapping that holds the address has that table. */
	NT_LINES_TABLE = NT_CODE_LINE + 1,
	/* u64 Table, varuint Id, text Name, text Parameters, varuint Line */
	NT_LINES_FUNCTION,
	/* u64 Table, varuint Id, text Path, u8[] Md5, varuint Size, varuint Built */
	NT_LINES_FILE,
	/*
	 * u64 Table, varuint Offset, varuint[] Locations: a function's id, a file's id and a line
	 * for each, innermost first. An id of 0 is none. The others' rows have come before.
	 */
	NT_LINES_FRAME,
	/* u64 Address, text Parameters: of the C++ function whose ProcessSymbol starts there. */
	NT_LINES_PARAMETERS,
	NT_LINES_END,
};

static inline struct nt_schema nt_lines_schema(enum nt_lines_event id)
{
	static const struct {
		const char *name;
		size_t count;
		struct nt_field fields[6];
	} events[] = {
		// clang-format off
		[NT_LINES_TABLE] = { "LineTable", 2, {
			{ "Table", NT_U64, 0 }, { "Address", NT_U64, 0 } } },
		[NT_LINES_FUNCTION] = { "Function", 5, {
			{ "Table", NT_U64, 0 }, { "Id", NT_VARUINT, 0 },
			{ "Name", NT_ARRAY, NT_UTF8_UNIT }, { "Parameters", NT_ARRAY, NT_UTF8_UNIT },
			{ "Line", NT_VARUINT, 0 } } },
		[NT_LINES_FILE] = { "File", 6, {
			{ "Table", NT_U64, 0 }, { "Id", NT_VARUINT, 0 },
			{ "Path", NT_ARRAY, NT_UTF8_UNIT }, { "Md5", NT_ARRAY, NT_U8 },
			{ "Size", NT_VARUINT, 0 }, { "Built", NT_VARUINT, 0 } } },
		[NT_LINES_FRAME] = { "Frame", 3, {
			{ "Table", NT_U64, 0 }, { "Offset", NT_VARUINT, 0 },
			{ "Locations", NT_ARRAY, NT_VARUINT } } },
		[NT_LINES_PARAMETERS] = { "Parameters", 2, {
			{ "Address", NT_U64, 0 }, { "Parameters", NT_ARRAY, NT_UTF8_UNIT } } },
		// clang-format on
	};

	return (struct nt_schema){ .provider = NT_PROVIDER_CODE,
				   .name = events[id].name,
				   .id = id,
				   .level = RINGTRACE_INFO,
				   .fields = events[id].fields,
				   .field_count = events[id].count };
}
