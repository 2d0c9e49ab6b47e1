/* SPDX-License-Identifier: MIT */
/* The sampler that reads what timers have taken. */
#pragma once

#include "user/profiler/samplers/sampler.h"

/* The perf events beside which timers work. They hear of each thread that gets a timer. */
struct rt_timer_partner {
	void (*note_thread)(void *context, pid_t pid, pid_t tid, uint64_t time);
	void *context;
};

/* Opens an rt_timer_sampler, which works alone if @partner is NULL. 0 or -errno. */
int rt_timer_reader_open(struct rt_sampler **sampler, const struct rt_profiler_config *config,
			 const struct rt_timer_partner *partner);
