/* SPDX-License-Identifier: MIT */
/* Makes events of perf's side-band records, and gets what they refer to while it is there. */
#pragma once

#include <linux/perf_event.h>

#include "user/base/system.h"
#include "user/profiler/processes/timeline.h"

/* Set the first two and leave the rest zero. */
struct rt_records {
	struct rt_modules *modules;
	int64_t time_offset;
	int cpu; /* whose ring is being read */
	rt_timeline heard;
	rt_timeline execs; /* whose arguments /proc has not shown yet */
	bool dropped;	   /* some are missing; the caller clears it */
};

/* @context is the struct rt_records. */
void rt_records_take(void *context, const struct perf_event_header *header);
/* Call it after each batch of records. */
void rt_records_follow_execs(struct rt_records *records, uint64_t now);
