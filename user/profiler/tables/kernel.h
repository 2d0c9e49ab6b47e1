/* SPDX-License-Identifier: MIT */
/* The BPF sampler's unwind tables: a map for each, which is mapped here too so as to exist once. */
#pragma once

#include "bpf/tables.h"
#include "user/profiler/samplers/sampler.h"

#define RT_TABLES_PER_COMMIT 32

/* Set the first four and leave the rest zero. */
struct rt_kernel_tables {
	int tables;	   /* the map of maps, by id */
	int binder;	   /* the program that takes a struct rt_table_binding */
	const __u32 *used; /* by id modulo RT_MAX_TABLES: the second in which a walk last did */
	int64_t time_offset;
	__u32 waiting; /* for a commit */
	__u32 ids[RT_TABLES_PER_COMMIT];
	int maps[RT_TABLES_PER_COMMIT];
};

/* NULL unless there is a @sampler that walks tables in the kernel. They last as long as it does. */
struct rt_kernel_tables *rt_kernel_tables_of(struct rt_sampler *sampler);

/* Returns the map's copy of @rows, or NULL. Walks find it after the next commit. */
struct rt_unwind_row *rt_kernel_tables_add(struct rt_kernel_tables *kernel,
					   struct rt_table_handle table,
					   const struct rt_unwind_row *rows);
/* Waits for an RCU grace period, which the tables added since the last call share. */
void rt_kernel_tables_commit(struct rt_kernel_tables *kernel);
/* Also waits for one. The caller unmaps its copy. */
void rt_kernel_tables_remove(struct rt_kernel_tables *kernel, struct rt_table_handle table);
/* Gives @table to every mapping of the file @fd, present and future; if @fd is -1, of the vDSO. */
int rt_kernel_tables_bind(const struct rt_kernel_tables *kernel, struct rt_table_handle table,
			  const struct rt_elf_summary *summary, int fd);
/* Gives it to the area of @mapping in the processes that run @image, for RT_AREA_LIFE. */
int rt_kernel_tables_bind_area(const struct rt_kernel_tables *kernel, struct rt_table_handle table,
			       const struct rt_mapping *mapping, const struct rt_image *image);
/* Whether the program can read this kernel's tree of memory areas. */
bool rt_kernel_tables_work(const struct rt_kernel_tables *kernel);
/* When a walk last used @table, rounded up to a second. */
uint64_t rt_kernel_tables_used(const struct rt_kernel_tables *kernel, struct rt_table_handle table);
