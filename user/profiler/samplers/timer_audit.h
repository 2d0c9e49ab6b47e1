/* SPDX-License-Identifier: MIT */
/*
 * Timers fail without a sound: a thread blocks the signal, the program takes it, or a thread ends
 * before it has a timer. So a process's samples are held against its CPU clock.
 */
#pragma once

#include <stdint.h>

#include "user/base/profiler.h"

/* Set @config and leave the rest zero. */
struct rt_timer_auditor {
	const struct rt_profiler_config *config;
	unsigned warnings;
	int64_t used, missing; /* by processes that each missed too little to tell */
	bool explained;
};

struct rt_timer_audit {
	struct rt_timer_auditor *auditor;
	pid_t pid;
	clockid_t clock;
	char name[16];
	uint64_t start, cpu; /* on that clock */
	uint64_t sampled;    /* ns; the caller adds to it */
	int64_t ours;	     /* what our own threads have used of it, at the last search */
	int64_t ours_at_start;
	int64_t searched; /* how much was missing then */
	bool explained;
	bool exiting; /* the caller sets it: no timer sees the rest */
};

void rt_timer_audit_start(struct rt_timer_audit *audit, struct rt_timer_auditor *auditor,
			  pid_t pid);
/* Warns that the process has a handler of its own. */
void rt_timer_audit_refused(struct rt_timer_audit *audit);
/* Reads the clock. False if the process is gone. */
bool rt_timer_audit_update(struct rt_timer_audit *audit);
/* Once much is missing, looks for the cause, and warns of it. */
void rt_timer_audit_search(struct rt_timer_audit *audit);
/* Returns how many samples were lost, and warns of them. */
uint64_t rt_timer_audit_end(struct rt_timer_audit *audit);
