/* SPDX-License-Identifier: MIT */
/* How user space gives unwind tables to the sampler's program. */
#pragma once

#include <linux/types.h>

#define RT_TABLES_BUDGET (32 << 20)
#define RT_MAX_TABLES (RT_TABLES_BUDGET / 4096) /* each takes a page at least */
#define RT_MAX_FILES 8192

/* An id is never used again, so whatever remembers one that was evicted just finds nothing. */
struct rt_table_handle {
	__u32 id;
	__u32 count; /* of its rows; with none there is no table to find */
};

/* Says that the file which the caller has mapped at @address has @table. */
struct rt_table_binding {
	__u64 address;
	struct rt_table_handle table;
};
