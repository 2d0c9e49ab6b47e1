/* SPDX-License-Identifier: MIT */
/* All that /proc shows of one process at one time. */
#pragma once

#include "user/profiler/processes/mappings.h"
#include "user/profiler/processes/threads.h"

struct rt_process;

struct rt_proc_state {
	uint64_t time;
	struct rt_proc_stat stat;
	char name[RT_NAME_SIZE];
	char *command;	      /* may be NULL */
	rt_threads threads;   /* empty unless they were asked for */
	rt_mappings mappings; /* empty unless they were read whole */
	bool searched;	      /* for the files of all misplaced code */
	bool misplaced;	      /* some has none */
	bool denied;	      /* we may not see the mappings */
};

/* What is @known of the process spares some reading. NULL if it is gone. */
struct rt_proc_state *rt_proc_state_take(struct rt_modules *modules, const struct rt_process *known,
					 bool with_threads);
void rt_proc_state_free(struct rt_proc_state *snapshot);
