/* SPDX-License-Identifier: MIT */
/*
 * Hears of forks, execs, exits, names and new mappings from perf's side-band records, on a thread
 * that opens each mapped file at once. The events belong to the cgroup, or to the threads in scope,
 * which hand them down, so nothing is heard of any other process. No sample depends on them, only
 * its names.
 */
#pragma once

#include "user/profiler/processes/timeline.h"
#include "user/protocol/profiler.h"

struct rt_sideband;

/* Close @sideband also if this fails. */
int rt_sideband_open(struct rt_sideband **sideband, const struct rt_profiler_config *config,
		     struct rt_modules *modules);
/* Adds the changes so far to @timeline. False if it is busy and may not @wait. */
bool rt_sideband_collect(struct rt_sideband *sideband, rt_timeline *timeline, bool wait);
/* Covers the CPUs that have come online. */
int rt_sideband_refresh(struct rt_sideband *sideband);
/* Whether some thread is not watched, as each costs a descriptor for every CPU. */
bool rt_sideband_is_partial(const struct rt_sideband *sideband);
void rt_sideband_close(struct rt_sideband *sideband);
