/* SPDX-License-Identifier: MIT */
/* Unwind tables, one for each build id, within a budget. For one thread, which may have to wait. */
#pragma once

#include <sys/queue.h>

#include "user/base/system.h"
#include "user/profiler/tables/kernel.h"

#define RT_TABLES_BUDGET (32 << 20)
#define RT_TABLES_IDLE (5 * RT_SECOND)

struct rt_tables_config {
	size_t budget; /* in bytes, for all rows */
	uint64_t idle; /* a table that no walk has used for so long may make room */
	struct rt_kernel_tables *kernel; /* or NULL */
	void (*log)(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));
};

/* The size tells a stripped or patched file from its original. Without a build id, all counts. */
struct rt_table_key {
	struct rt_build_id build_id;
	struct rt_module_identity file;
};

/* Other threads may read it, and set @used, until it is evicted. */
struct rt_table {
	LIST_ENTRY(rt_table) link;
	struct rt_table_key key;
	struct rt_table_handle handle;
	struct rt_unwind_row *rows; /* NULL if it is empty or was refused */
	bool in_kernel, refused;
	_Atomic uint64_t used;
};

/* Set the first two and leave the rest zero. */
struct rt_table_store {
	struct rt_tables_config config;
	void (*evicting)(struct rt_table_store *store, const struct rt_table *table);
	LIST_HEAD(, rt_table) all;
	size_t count, size;
	uint32_t last_id;
};

/* Compiles the table if need be, and tells the kernel. NULL if the file is out of reach. */
struct rt_table *rt_table_store_load(struct rt_table_store *store, struct rt_module *module);
void rt_table_store_free(struct rt_table_store *store);
