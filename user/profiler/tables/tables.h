/* SPDX-License-Identifier: MIT */
/*
 * The modules' unwind tables, within a budget. Each is compiled on a thread of their own when a
 * stack copy first needs it, and the kernel gets it from there. Modules with the same call frame
 * information share one. Only the flusher's thread may call.
 */
#pragma once

#include "user/base/system.h"
#include "user/profiler/tables/kernel.h"
#include "user/unwind/table.h"

#define RT_TABLES_IDLE (5 * RT_SECOND)

struct rt_tables_config {
	size_t budget; /* in bytes, for all rows */
	uint64_t idle; /* a table that no walk has used for so long may make room */
	struct rt_kernel_tables *kernel; /* or NULL */
	void (*log)(int level, const char *format, ...) __attribute__((format(printf, 2, 3)));
};

struct rt_tables;

int rt_tables_open(struct rt_tables **tables, const struct rt_tables_config *config);
void rt_tables_close(struct rt_tables *tables);

/* What rt_tables_find() gives holds between these two. */
void rt_tables_lock(struct rt_tables *tables);
void rt_tables_unlock(struct rt_tables *tables);
/*
 * -EAGAIN while it is being compiled, which the first call asks for, and -ENOSPC if it does not
 * fit. A module that has no file or no CFI has an empty table.
 */
int rt_tables_find(struct rt_tables *tables, struct rt_module *module,
		   struct rt_unwind_table *table);

/* These two take the lock themselves. The first only asks. */
void rt_tables_request(struct rt_tables *tables, struct rt_module *module);
/* Tells the kernel of a @mapping that was placed. False if its table is not ready yet. */
bool rt_tables_bind_area(struct rt_tables *tables, const struct rt_mapping *mapping,
			 const struct rt_image *image);

/* Returns when the tables of @modules are ready, in the kernel too. */
void rt_tables_prepare(struct rt_tables *tables, const rt_module_list *modules);
