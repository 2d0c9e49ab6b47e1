/* SPDX-License-Identifier: MIT */
/*
 * Finds the files that describe a process's generated code. They need not have its pid in their
 * names: it may have another in its namespace, or have got the code from its parent.
 */
#pragma once

#include <sys/stat.h>

#include "user/profiler/processes/process.h"

#define RT_MAX_JIT_WRITERS 5

/* A process that may have written a map. It is remembered, as some write theirs as they exit. */
struct rt_jit_writer {
	pid_t pid, own_pid; /* the second in its namespace */
	uid_t uid;
	int tmp;	/* its folder of that name, or -1 for ours */
	uint64_t birth; /* on CLOCK_REALTIME */
};

/* A zeroed one knows nothing yet. */
struct rt_jit_writers {
	struct rt_jit_writer all[RT_MAX_JIT_WRITERS]; /* the process, its parent, and so on */
	unsigned count, searches;
};

struct rt_jit_found {
	int fd; /* the visitor takes it over */
	struct stat status;
	bool is_dump;
	bool is_held; /* the process has it open for writing */
	pid_t writer; /* the forebear that it is of, or 0 */
};

/* Visits the forebears' files first. It may visit one twice. */
typedef void rt_jit_file_fn(void *context, const struct rt_jit_found *found);
void rt_jit_files_find(struct rt_jit_writers *writers, const struct rt_process *process,
		       rt_jit_file_fn *visit, void *context);
/* Fills the zeroed @writers of a child, @from those of its @parent. */
void rt_jit_writers_inherit(struct rt_jit_writers *writers, struct rt_jit_writers *from,
			    const struct rt_process *parent);
/* Whether the file may have been written since the birth of @writer. */
bool rt_jit_may_be_younger(const struct stat *status, const struct rt_jit_writer *writer);
void rt_jit_writers_free(struct rt_jit_writers *writers);
