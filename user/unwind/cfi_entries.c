// SPDX-License-Identifier: MIT
/* The entries of .eh_frame and .debug_frame, up to their instructions, and their index. */
#include "user/unwind/cfi.h"

#include <string.h>

#include "user/base/sorted.h"

#define WIDE 0xffffffff /* a length that announces 64-bit DWARF */
/* A common entry is read again for each function. Real ones have about 24 bytes. */
#define MAX_COMMON_SIZE 256

struct entry {
	struct rt_cursor body;
	bool is_common;
	uint64_t common; /* the offset of a function's common entry */
};

static uint64_t bias_of(const struct rt_cfi_section *section)
{
	return section->address - (uintptr_t)section->data;
}

static bool read_entry(const struct rt_cfi_section *section, uint64_t offset, struct entry *entry)
{
	struct rt_cursor cursor = rt_cursor(section->data, section->size);
	uint64_t length, id;
	bool wide;

	rt_take(&cursor, offset);
	length = rt_take_uint(&cursor, 4);
	wide = length == WIDE;
	entry->body = rt_take(&cursor, wide ? rt_take_uint(&cursor, 8) : length);
	offset = entry->body.at - section->data;
	id = rt_take_uint(&entry->body, wide && section->debug ? 8 : 4);
	entry->is_common = section->debug ? id == (wide ? UINT64_MAX : WIDE) : !id;
	entry->common = section->debug ? id : offset - id;
	return !entry->body.failed;
}

size_t rt_cfi_skip(const struct rt_cfi_section *section, size_t offset)
{
	struct entry entry;

	return read_entry(section, offset, &entry) ? entry.body.end - section->data : 0;
}

/* @letters, which follow a 'z', say what @data holds. */
static bool read_augmentation(const char *letters, struct rt_cursor data,
			      struct rt_cfi_function *function)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			function->encoding = rt_take_uint(&data, 1);
		else if (*letters == 'L')
			rt_take_uint(&data, 1);
		else if (*letters == 'P')
			rt_take_pointer(&data, rt_take_uint(&data, 1) & RT_PE_FORMAT, 0);
		else if (!strchr("SBG", *letters)) /* signal frames; aarch64's keys and tags */
			return false;
	}
	return !data.failed;
}

static bool read_common(struct rt_cursor *body, struct rt_cfi_function *function)
{
	unsigned version = rt_take_uint(body, 1);
	const char *letters = (const char *)body->at;

	if (body->end - body->at > MAX_COMMON_SIZE || !version || version > 4)
		return false;
	rt_take(body, strnlen(letters, body->end - body->at) + 1);
	/* The sizes of an address and of a segment selector. */
	if (body->failed || (version == 4 && rt_take_uint(body, 2) != 8))
		return false;
	function->code_factor = rt_take_varuint(body);
	function->data_factor = rt_take_leb(body, true);
	function->return_column = version == 1 ? rt_take_uint(body, 1) : rt_take_varuint(body);
	function->augmented = *letters == 'z';
	if (!read_augmentation(letters + function->augmented,
			       function->augmented ? rt_take_string(body) : rt_take(body, 0),
			       function))
		return false;
	function->common = *body;
	return !body->failed;
}

bool rt_cfi_function(const struct rt_cfi_section *section, size_t offset,
		     struct rt_cfi_function *function)
{
	struct entry own, common;

	*function = (struct rt_cfi_function){ .bias = bias_of(section) };
	if (!read_entry(section, offset, &own) || own.is_common ||
	    !read_entry(section, own.common, &common) || !common.is_common ||
	    !read_common(&common.body, function))
		return false;
	function->start = rt_take_pointer(&own.body, function->encoding, function->bias);
	function->end =
		function->start + rt_take_pointer(&own.body, function->encoding & RT_PE_FORMAT, 0);
	if (function->augmented)
		rt_take_string(&own.body);
	function->own = own.body;
	return !own.body.failed && function->start < function->end;
}

/* An index starts with its version, and the encodings of the pointer, the count and the table. */
static uint64_t read_index(const struct rt_cfi_section *index, struct rt_cursor *in)
{
	*in = rt_cursor(index->data, index->size);
	if (rt_take(in, 4).failed || index->data[0] != 1)
		return rt_take_nothing(in);
	return rt_take_pointer(in, index->data[1], bias_of(index));
}

uint64_t rt_cfi_indexed_section(const struct rt_cfi_section *index)
{
	struct rt_cursor in;
	uint64_t address = read_index(index, &in);

	return in.failed ? 0 : address;
}

/* The table has two of these for each function: its start, and its entry. */
static uint64_t table_address(const struct rt_cfi_section *index, const uint8_t *table,
			      size_t number)
{
	int32_t distance;

	memcpy(&distance, table + number * sizeof(distance), sizeof(distance));
	return index->address + distance;
}

uint64_t rt_cfi_search(const struct rt_cfi_section *index, uint64_t address)
{
	struct rt_cursor in;
	uint64_t count;

	read_index(index, &in);
	if (in.failed || index->data[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return 0;
	count = rt_take_pointer(&in, index->data[2], bias_of(index));
	if (count > rt_cursor_left(&in) / sizeof(int32_t[2]))
		return 0;
	count = rt_bisect(i, count, table_address(index, in.at, 2 * i) > address);
	return count ? table_address(index, in.at, 2 * count - 1) : 0;
}
