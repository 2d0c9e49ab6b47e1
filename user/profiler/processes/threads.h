/* SPDX-License-Identifier: MIT */
/* The threads of one process and their names, in the order of their ids. */
#pragma once

#include <sys/types.h>

#include "bpf/sample.h"
#include "user/base/sorted.h"

struct rt_thread {
	pid_t tid;
	char name[RT_NAME_SIZE];
};

/* A zeroed one is empty. Pointers into it hold until it changes. */
typedef rt_vector(struct rt_thread) rt_threads;

struct rt_thread *rt_threads_find(const rt_threads *threads, pid_t tid);
/* Adds the thread, or renames it. NULL if memory ran out. */
struct rt_thread *rt_threads_set(rt_threads *threads, pid_t tid, const char *name);
