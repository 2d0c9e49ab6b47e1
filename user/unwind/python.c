// SPDX-License-Identifier: MIT
#include "user/unwind/python.h"

#include <string.h>

#define FINAL_RELEASE 0xf0 /* the last byte of a version */
#define FARTHEST_PART (32 << 20)

/* In the order of struct rt_python_layout. A version keeps these for all of its life. */
static const struct rt_python_layout layouts[] = {
	// clang-format off
	/*                 thread   cframe  frame             entry  code                         string */
	{ RT_PYTHON_3(9),  176, 24, 0, 0,   108, 24, 32, 104, 0, 0,  176, 112, 104, 120, 40, 0,   48, 72 },
	{ RT_PYTHON_3(10), 176, 24, 0, 0,   100, 24, 32, 96,  0, 0,  176, 112, 104, 120, 40, 0,   48, 72 },
	{ RT_PYTHON_3(11), 152, 56, 1, 8,   72,  48, 32, 56,  68, 1, 184, 128, 112, 136, 72, 0,   48, 72 },
	{ RT_PYTHON_3(12), 136, 56, 1, 0,   72,  8,  0,  56,  70, 3, 192, 128, 112, 136, 68, 92,  40, 56 },
	{ RT_PYTHON_3(13), 152, 72, 0, 0,   72,  8,  0,  56,  70, 3, 200, 128, 112, 136, 68, 92,  40, 56 },
	{ RT_PYTHON_3(14), 152, 72, 0, 0,   80,  8,  0,  56,  74, 3, 208, 128, 112, 136, 68, 92,  40, 56 },
	// clang-format on
};

const struct rt_python_layout *rt_python_layout(const struct rt_python_build *build)
{
	uint64_t version = build->version     ? build->version >> 16
			   : build->from_3_10 ? RT_PYTHON_3(10)
					      : RT_PYTHON_3(9);

	if (RT_AARCH64 || !build->from_3_9 || build->free_threaded ||
	    (build->version && (uint8_t)build->version != FINAL_RELEASE))
		return NULL;
	for (size_t i = 0; i < sizeof(layouts) / sizeof(*layouts); i++)
		if (layouts[i].version == version)
			return &layouts[i];
	return NULL;
}

/* Where the x86-64 conditional jump at @at leads, if there is one and it leaves the code; or 0. */
static uint64_t jump_out(const uint8_t *code, uint64_t start, size_t size, size_t at)
{
	int32_t distance;
	uint64_t to;

	if (code[at] != 0x0f || code[at + 1] >> 4 != 8)
		return 0;
	memcpy(&distance, code + at + 2, sizeof(distance));
	to = at + 6 + distance;
	return to >= size && distance > -FARTHEST_PART && distance < FARTHEST_PART ? start + to : 0;
}

/* Bytes that only look like a jump are few, so a majority vote among neighbours leaves them out. */
uint64_t rt_cold_part(const uint8_t *code, uint64_t start, size_t size)
{
	uint64_t leader = 0;
	size_t lead = 0;

	for (size_t at = 0; !RT_AARCH64 && at + 6 <= size; at++) {
		uint64_t to = jump_out(code, start, size, at);

		if (!to)
			continue;
		if (!lead)
			leader = to;
		lead += to - leader + size < 2 * size ? 1 : -1;
	}
	return lead > 2 ? leader : 0;
}
