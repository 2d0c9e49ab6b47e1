/* SPDX-License-Identifier: MIT */
/* The threads of one process and their names, in the order of their ids. */
#pragma once

#include <sys/types.h>

#include "bpf/sample.h"
#include "user/base/buffer.h"

struct rt_thread {
	pid_t tid;
	char name[RT_NAME_SIZE];
};

/* A zeroed one is empty. Pointers into it hold until it changes. */
struct rt_threads {
	struct rt_buffer sorted;
};

static inline size_t rt_threads_count(const struct rt_threads *threads)
{
	return threads->sorted.size / sizeof(struct rt_thread);
}

static inline struct rt_thread *rt_threads_at(const struct rt_threads *threads, size_t index)
{
	return (struct rt_thread *)threads->sorted.data + index;
}

struct rt_thread *rt_threads_find(const struct rt_threads *threads, pid_t tid);
/* Adds the thread, or renames it. NULL if memory ran out. */
struct rt_thread *rt_threads_set(struct rt_threads *threads, pid_t tid, const char *name);
void rt_threads_remove(struct rt_threads *threads, struct rt_thread *thread);
