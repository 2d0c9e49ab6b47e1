// SPDX-License-Identifier: MIT
/* The entries of .eh_frame and .debug_frame, up to their instructions, and their index. */
#include "user/unwind/cfi.h"

#include <string.h>

#define WIDE 0xffffffff /* a length that announces 64-bit DWARF */
#define MAX_COMMON_SIZE                                                          \
	256 /* it is read again for each function; real ones have about 24 bytes \
	     */

struct entry {
	struct rt_dwarf_cursor body;
	bool is_common;
	uint64_t common; /* the offset of a function's common entry */
};

static struct rt_dwarf_cursor cursor_of(const struct rt_cfi_section *section)
{
	return (struct rt_dwarf_cursor){ section->data, section->data + section->size,
					 section->address - (uintptr_t)section->data, false };
}

static bool read_entry(const struct rt_cfi_section *section, uint64_t offset, struct entry *entry)
{
	struct rt_dwarf_cursor cursor = cursor_of(section);
	uint64_t length, id;
	bool wide;

	rt_dwarf_cursor_take(&cursor, offset);
	length = rt_dwarf_cursor_uint(&cursor, 4);
	wide = length == WIDE;
	entry->body =
		rt_dwarf_cursor_take(&cursor, wide ? rt_dwarf_cursor_uint(&cursor, 8) : length);
	offset = entry->body.at - section->data;
	id = rt_dwarf_cursor_uint(&entry->body, wide && section->debug ? 8 : 4);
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
static bool read_augmentation(const char *letters, struct rt_dwarf_cursor data,
			      struct rt_cfi_function *function)
{
	for (; *letters; letters++) {
		if (*letters == 'R')
			function->encoding = rt_dwarf_cursor_uint(&data, 1);
		else if (*letters == 'L')
			rt_dwarf_cursor_uint(&data, 1);
		else if (*letters == 'P')
			rt_dwarf_cursor_pointer(&data,
						rt_dwarf_cursor_uint(&data, 1) & RT_PE_FORMAT);
		else if (!strchr("SBG", *letters)) /* signal frames; aarch64's keys and tags */
			return false;
	}
	return !data.failed;
}

static bool read_common(struct rt_dwarf_cursor *body, struct rt_cfi_function *function)
{
	unsigned version = rt_dwarf_cursor_uint(body, 1);
	const char *letters = (const char *)body->at;

	if (body->end - body->at > MAX_COMMON_SIZE || !version || version > 4)
		return false;
	rt_dwarf_cursor_take(body, strnlen(letters, body->end - body->at) + 1);
	/* The sizes of an address and of a segment selector. */
	if (body->failed || (version == 4 && rt_dwarf_cursor_uint(body, 2) != 8))
		return false;
	function->code_factor = rt_dwarf_cursor_leb(body, false);
	function->data_factor = rt_dwarf_cursor_leb(body, true);
	function->return_column =
		version == 1 ? rt_dwarf_cursor_uint(body, 1) : rt_dwarf_cursor_leb(body, false);
	function->augmented = *letters == 'z';
	if (!read_augmentation(letters + function->augmented,
			       rt_dwarf_cursor_take(body, function->augmented
								  ? rt_dwarf_cursor_leb(body, false)
								  : 0),
			       function))
		return false;
	function->common = *body;
	return !body->failed;
}

bool rt_cfi_function(const struct rt_cfi_section *section, size_t offset,
		     struct rt_cfi_function *function)
{
	struct entry own, common;

	*function = (struct rt_cfi_function){ 0 };
	if (!read_entry(section, offset, &own) || own.is_common ||
	    !read_entry(section, own.common, &common) || !common.is_common ||
	    !read_common(&common.body, function))
		return false;
	function->start = rt_dwarf_cursor_pointer(&own.body, function->encoding);
	function->end = function->start +
			rt_dwarf_cursor_pointer(&own.body, function->encoding & RT_PE_FORMAT);
	if (function->augmented)
		rt_dwarf_cursor_take(&own.body, rt_dwarf_cursor_leb(&own.body, false));
	function->own = own.body;
	return !own.body.failed && function->start < function->end;
}

/* An index starts with its version, and the encodings of the pointer, the count and the table. */
static uint64_t read_index(struct rt_dwarf_cursor *cursor, uint8_t *count_encoding,
			   uint8_t *encoding)
{
	unsigned version = rt_dwarf_cursor_uint(cursor, 1),
		 pointer_encoding = rt_dwarf_cursor_uint(cursor, 1);

	*count_encoding = rt_dwarf_cursor_uint(cursor, 1);
	*encoding = rt_dwarf_cursor_uint(cursor, 1);
	return version == 1 ? rt_dwarf_cursor_pointer(cursor, pointer_encoding)
			    : rt_dwarf_cursor_fail(cursor);
}

uint64_t rt_cfi_indexed_section(const struct rt_cfi_section *index)
{
	struct rt_dwarf_cursor cursor = cursor_of(index);
	uint8_t count_encoding, encoding;
	uint64_t address = read_index(&cursor, &count_encoding, &encoding);

	return cursor.failed ? 0 : address;
}

uint64_t rt_cfi_search(const struct rt_cfi_section *index, uint64_t address)
{
	struct rt_dwarf_cursor cursor = cursor_of(index);
	uint64_t low = 0, high, found = 0;
	uint8_t count_encoding, encoding;
	int32_t pair[2]; /* a function's start, and its entry */

	read_index(&cursor, &count_encoding, &encoding);
	high = rt_dwarf_cursor_pointer(&cursor, count_encoding);
	if (encoding != (RT_PE_DATAREL | RT_PE_SDATA4) ||
	    high > (cursor.end - cursor.at) / sizeof(pair))
		return 0;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		memcpy(pair, cursor.at + middle * sizeof(pair), sizeof(pair));
		if (index->address + pair[0] <= address) {
			found = index->address + pair[1];
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}
