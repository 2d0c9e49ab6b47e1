// SPDX-License-Identifier: MIT
/* The runtime gives no size for a precompiled method. Its PE file's exception table has it. */
#include <unistd.h>

#include "user/base/sorted.h"
#include "user/tools/cli/record/dotnet/methods.h"

#define HEADERS_SIZE 4096
#define PE_POINTER 0x3c
#define PE_SIGNATURE 0x4550
#define PE_64_BITS 0x20b
#define EXCEPTION_DIRECTORY 136 /* in the optional header */

struct section {
	char name[8];
	uint32_t size, address, file_size, offset, unused[4];
};

struct function {
	uint32_t start;
#ifndef __aarch64__
	uint32_t end;
#endif
	uint32_t unwind;
};

bool cli_image_read(struct cli_image *image, int fd, uint64_t offset)
{
	uint8_t bytes[HEADERS_SIZE] = { 0 };
	struct rt_cursor in = rt_cursor(bytes, sizeof(bytes)), optional;
	uint32_t sections, table, size;

	if (pread(fd, bytes, sizeof(bytes), 0) <= 0)
		return false;
	memcpy(&size, bytes + PE_POINTER, sizeof(size));
	rt_take(&in, size);
	if (rt_take_uint(&in, 4) != PE_SIGNATURE)
		return false;
	sections = rt_take_uint(&in, 4) >> 16; /* after the machine */
	rt_take(&in, 12);
	size = (uint16_t)rt_take_uint(&in, 4); /* before the flags */
	optional = rt_take(&in, size);
	if (rt_take_uint(&optional, 2) != PE_64_BITS)
		return false;
	rt_take(&optional, EXCEPTION_DIRECTORY - 2);
	table = rt_take_uint(&optional, 4);
	image->count = rt_take_uint(&optional, 4) / sizeof(struct function);
	while (sections-- && rt_cursor_left(&in) >= sizeof(struct section)) {
		struct section section;

		memcpy(&section, rt_take(&in, sizeof(section)).at, sizeof(section));
		if (table - section.address < section.file_size)
			image->table = table - section.address + section.offset;
		/* A mapping begins with a page, which may hold the end of the section before. */
		if (!image->base &&
		    offset + (image->end - image->start) / 2 - section.offset < section.file_size)
			image->base = image->start - offset + section.offset - section.address;
	}
	return image->count && image->table && image->base;
}

static struct function function_at(const struct cli_image *image, int fd, size_t index)
{
	struct function function;
	off_t at = (off_t)(image->table + index * sizeof(function));

	return pread(fd, &function, sizeof(function), at) == sizeof(function)
		       ? function
		       : (struct function){ 0 };
}

uint64_t cli_image_function_end(const struct cli_image *image, int fd, uint64_t address)
{
	uint64_t start = address - image->base;
	size_t index = rt_bisect(i, image->count, function_at(image, fd, i).start >= start);
	struct function function = function_at(image, fd, index);

	if (index == image->count || function.start != start)
		return 0;
#ifdef __aarch64__
	return index + 1 < image->count ? image->base + function_at(image, fd, index + 1).start : 0;
#else
	return image->base + function.end;
#endif
}
