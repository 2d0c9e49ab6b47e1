/* SPDX-License-Identifier: MIT */
/* What /proc says about processes as they are now. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "bpf/sample.h"
#include "user/base/dict.h"

/* A mapping, as /proc or a side-band record tells of it. */
struct rt_region {
	uint64_t start, end, offset;
	dev_t device;
	uint64_t inode;	     /* 0 if no file backs it */
	uint64_t generation; /* of the inode, or 0 */
	uint64_t time;	     /* when it was known to be mapped */
	pid_t tid;	     /* a thread that had it */
	const char *path;
	bool shared;
};

struct rt_proc_stat {
	pid_t parent;
	bool before_exec;
	uint64_t birth;	       /* on CLOCK_BOOTTIME, to the tick */
	struct rt_image image; /* zeros if we may not see it */
	/* The CPU time of the children that it has waited for, and of theirs, to the tick. */
	uint64_t children_time;
};

static inline bool rt_images_differ(const struct rt_image *a, const struct rt_image *b)
{
	return a->end_code && b->end_code &&
	       (a->end_code != b->end_code || a->start_stack != b->start_stack);
}

bool rt_region_is_anonymous(const struct rt_region *region);
/* In its module. Anonymous memory goes by its address, so that its parts agree. */
uint64_t rt_region_offset(const struct rt_region *region);

/* The inode of one of our namespaces, or 0. */
uint64_t rt_proc_namespace(const char *kind);
/* Adds the pids that a file lists as keys of @pids. */
void rt_proc_pids(struct rt_dict *pids, int folder, const char *path);

int rt_proc_stat(pid_t tid, struct rt_proc_stat *stat);
/*
 * As rt_access_allows(), and for a command that we hold back. Ask after opening or reading anything
 * of the thread's, as it may have become set-id meanwhile.
 */
bool rt_proc_is_allowed(pid_t tid);
int rt_proc_name(pid_t pid, pid_t tid, char name[RT_NAME_SIZE]);
/* As rt_command_quote() gives it; NULL if it is empty. */
char *rt_proc_command(pid_t tid);
/* An O_PATH descriptor of the thread's root folder, or -errno. */
int rt_proc_root(pid_t tid);

typedef void rt_region_fn(void *context, const struct rt_region *region);
int rt_proc_regions(pid_t tid, rt_region_fn *visit, void *context);
/* That visits the executable ones, and this all that can be read or run. */
int rt_proc_all_regions(pid_t tid, rt_region_fn *visit, void *context);

/* Visits each allowed thread of @pid, and perhaps of its descendants: one before its children. */
typedef void rt_thread_fn(void *context, pid_t pid, pid_t tid);
int rt_proc_threads(pid_t pid, bool descendants, rt_thread_fn *visit, void *context);
