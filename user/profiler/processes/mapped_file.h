/* SPDX-License-Identifier: MIT */
/* Finds the very file that a process has mapped, which its path may no longer lead to. */
#pragma once

#include <sys/stat.h>

#include "user/profiler/scope/proc.h"

/*
 * Returns a descriptor, or -ENOENT if the file is out of reach. That includes one that was written
 * after the time of @region, unless that is UINT64_MAX.
 */
int rt_mapped_file_open(const struct rt_region *region, struct stat *status);
/* The root folder of a thread, or -1 if that is ours or out of reach. */
int rt_foreign_root(pid_t tid);
/* Visits the links in /proc of a thread's first descriptors, until @visit returns true. */
void rt_descriptors_visit(pid_t tid, bool (*visit)(void *context, const char *link), void *context);
/* With O_PATH and @flags; or -1. @path and its links stay within @root, unless that is -1. */
int rt_open_in_root(int root, const char *path, int flags);
/* Likewise a regular file for reading, and never a FIFO or a device put in its place; or -ENOENT.
 */
int rt_file_open(int root, const char *path, int flags, struct stat *status);
