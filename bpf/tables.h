/* SPDX-License-Identifier: MIT */
/* How user space gives unwind tables to the sampler's program. */
#pragma once

#include "bpf/sample.h"

#define RT_TABLES_BUDGET (32 << 20)
#define RT_MAX_TABLES (RT_TABLES_BUDGET / 4096) /* each takes a page at least */
#define RT_MAX_FILES 8192
#define RT_AREA_LIFE                                                                \
	3000000000ULL /* in ns: nothing tells when other code takes an area's place \
		       */

/* An id is never used again, so whatever remembers one that was evicted just finds nothing. */
struct rt_table_handle {
	__u32 id;
	__u32 count; /* of its rows; with none there is no table to find */
};

/* What the program knows of a file, or of an area that user space has found a file for. */
struct rt_known_code {
	struct rt_table_handle table;
	__u64 start, end; /* of a file: the offsets of its own code. An archive may hold more. */
	__u64 bias;	  /* of an area: an address less its offset in the file */
	__u64 until;
};

/* Is about the file which the caller has mapped at @address, or else about @area in @image. */
struct rt_table_binding {
	__u64 address;
	__u64 area;
	struct rt_image image;
	struct rt_known_code code;
};

/* Tells an area from the others that its process has had. Anonymous memory has zeros last. */
static inline __u64 rt_area_key(__u64 start, __u64 end, __u64 inode, __u64 offset)
{
	const __u64 factor = 0x9e3779b97f4a7c15;

	return (((start * factor + end) * factor + inode) * factor + offset) * 2 + 1;
}
