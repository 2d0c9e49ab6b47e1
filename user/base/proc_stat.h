/* SPDX-License-Identifier: MIT */
/* A task's stat and status files in /proc. Reading the first allocates nothing. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The numbers of the fields in proc(5). */
enum rt_stat_field {
	RT_STAT_PARENT = 4,
	RT_STAT_FLAGS = 9,
	RT_STAT_CHILDREN_USER_TIME = 16,
	RT_STAT_CHILDREN_SYSTEM_TIME = 17,
	RT_STAT_START_TIME = 22,
	RT_STAT_END_CODE = 27,
	RT_STAT_START_STACK = 28,
	RT_STAT_EXIT_CODE = 52,
};

struct rt_stat {
	char name[64], state;
	uint64_t fields[RT_STAT_EXIT_CODE + 1];
};

/*
 * Of thread @tid in process @pid, which is this one for 0. A @tid of 0 asks for the whole process,
 * for which the kernel adds up every thread's times. On -errno @stat is all zeros.
 */
int rt_stat_read(struct rt_stat *stat, pid_t pid, pid_t tid);

/* Of a process; 0 if /proc does not say. */
static inline uint64_t rt_stat_field(pid_t pid, enum rt_stat_field field)
{
	struct rt_stat stat;

	rt_stat_read(&stat, pid, 0);
	return stat.fields[field];
}

/* The numbers on one line of the status file; all zeros if /proc does not say. */
struct rt_status_line {
	unsigned count;
	uint64_t last;
};

/* Of task @tid, which is this process for 0. */
struct rt_status_line rt_status_read(pid_t tid, const char *key, int base);
