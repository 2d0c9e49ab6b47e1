/* SPDX-License-Identifier: MIT */
/*
 * The modules' unwind tables, each compiled once, on a thread of their own, when a stack copy first
 * needs it. The kernel gets them from there. Only the flusher's thread may call.
 */
#pragma once

#include "user/profiler/tables/store.h"
#include "user/unwind/table.h"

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

/* Returns when the tables of what @command will map are ready, in the kernel too. */
void rt_tables_prepare(struct rt_tables *tables, struct rt_modules *modules, char *const *command);
/* Lets go of the modules that were not asked about lately. Their tables stay. */
void rt_tables_sweep(struct rt_tables *tables);
