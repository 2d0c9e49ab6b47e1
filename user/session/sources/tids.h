/* SPDX-License-Identifier: MIT */
/* Translates the thread ids of a process in a nested PID namespace into our namespace's. */
#pragma once

#include <sys/types.h>

#include "user/base/map.h"

/* A zeroed one changes no number. */
struct rt_tids {
	pid_t pid;	      /* 0 if it is in our namespace */
	bool fresh;	      /* its threads were listed in this pass */
	uint64_t expiry;      /* numbers are reused, so they are listed again by then */
	rt_map(pid_t) ours;   /* by its number */
	struct rt_dict known; /* our numbers */
};

void rt_tids_open(struct rt_tids *tids, pid_t pid);
void rt_tids_begin_pass(struct rt_tids *tids, uint64_t now);
/* A thread that ended before it could be looked up keeps its own number. */
uint32_t rt_tids_translate(struct rt_tids *tids, uint32_t tid);
void rt_tids_free(struct rt_tids *tids);
