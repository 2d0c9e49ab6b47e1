/* SPDX-License-Identifier: MIT */
/*
 * Every sampler misses some time without noticing. So each process's samples are compared with its
 * CPU clock, and what is missing beyond chance becomes samples of the frame [unsampled].
 */
#pragma once

#include "user/base/map.h"
#include "user/profiler/samplers/ledger.h"
#include "user/profiler/samplers/sampler.h"

struct rt_cpu_account {
	struct rt_cpu_ledger ledger;
	pid_t pid;
	bool opened, ended, left, warned;
	int64_t own, children; /* CPU time, as last read */
	int64_t ours;	       /* the part of @own that our threads had used at the last look */
};

/* A zeroed one does nothing. */
struct rt_audit {
	struct rt_sampler *sampler;
	const struct rt_profiler_config *config;
	struct rt_cpu_ledger_rules rules;
	rt_map(struct rt_cpu_account) accounts; /* by pid */
	struct rt_cpu_ledger ended;		/* of the processes that are gone */
	pid_t reaper;				/* which of the living last waited for one */
	uint64_t start;				/* on CLOCK_BOOTTIME */
	uint64_t next_reading;
	uint64_t shown_until;
	bool has_read; /* since the last settlement */
	unsigned warnings;
	bool warned_of_ended;
};

/* Once @sampler runs, and has its processes. */
void rt_audit_start(struct rt_audit *audit, struct rt_sampler *sampler,
		    const struct rt_profiler_config *config);
/* Reads the clocks if that is due: before a collection, and @last before the sampler stops. */
void rt_audit_read(struct rt_audit *audit, bool last);
/* Counts the samples in @timeline from @first on, and adds what is missing. */
void rt_audit_settle(struct rt_audit *audit, rt_timeline *timeline, size_t first, bool last);
