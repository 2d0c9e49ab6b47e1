/* SPDX-License-Identifier: MIT */
/* What /proc says about processes as they are now. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/sample.h"

/* An executable mapping, as /proc or a side-band record tells of it. */
struct rt_region {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;	     /* 0 if no file backs it */
	uint64_t generation; /* of the inode, or 0 */
	uint64_t time;	     /* when it was known to be mapped */
	pid_t tid;	     /* a thread that had it */
	const char *path;
};

/* Reads a short file as a string. */
int rt_proc_read(const char *path, char *text, size_t size);
/* The inode of one of our namespaces, or 0. */
uint64_t rt_proc_namespace(const char *kind);
/* Zeros if we may not see it. */
int rt_proc_image(pid_t tid, struct rt_image *image);

/* Arguments that each end in a NUL, as a shell would take them. From malloc(), or NULL. */
char *rt_proc_quote(const char *arguments, size_t size);

typedef void rt_region_fn(void *context, const struct rt_region *region);
int rt_proc_regions(pid_t tid, rt_region_fn *visit, void *context);

/* Visits each thread of @pid, and perhaps of its descendants: a thread before its children. */
typedef void rt_thread_fn(void *context, pid_t pid, pid_t tid);
int rt_proc_threads(pid_t pid, bool descendants, rt_thread_fn *visit, void *context);
