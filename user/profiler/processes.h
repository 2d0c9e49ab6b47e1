/* SPDX-License-Identifier: MIT */
/*
 * The processes in scope, as they were at the point that the timeline has reached. Side-band
 * records keep them current; where a sample shows that one was missed, /proc repairs the gap.
 */
#pragma once

#include "user/profiler/mappings.h"
#include "user/profiler/timeline.h"
#include "user/session/profiler.h"

/* One program's run: an exec starts it afresh. */
struct rt_process {
	pid_t pid;
	bool written;	       /* the trace has its name */
	struct rt_image image; /* zeros until a sample or /proc tells */
	struct rt_mappings mappings;
	struct rt_mappings kernel; /* TraceEvent wants the kernel's again in every process */
	uint64_t known_time;	   /* when the mappings were last known to be whole */
	uint64_t scan_time;	   /* when /proc was last asked */
	size_t scan_count;	   /* the mappings that it showed */
	uint64_t gone_time;	   /* when it was found to have exited, or 0 */
};

/* Set the first four and leave the rest zero. */
struct rt_processes {
	struct rt_modules *modules;
	const struct rt_profiler_config *config;
	struct rt_timeline *timeline; /* gets what /proc shows */
	struct rt_rows *rows;	      /* gets the life of each process */
	bool partial;		      /* some changes go unheard, so look at /proc now and then */
	struct rt_module *kernel, *markers;
	struct nt_table by_pid;
	uint64_t lost_until;
	bool warned;
};

/* Learns of the processes that exist already. */
int rt_processes_start(struct rt_processes *processes);
/* Takes any happening but a sample. */
void rt_processes_apply(struct rt_processes *processes, const struct rt_happening *change);
/* Takes a submitted sample before the timeline does, while its process may still be there. */
void rt_processes_expect(struct rt_processes *processes, const struct rt_happening *sampled);
/* The process that a sample is of, or NULL if memory ran out. It holds until the next call. */
struct rt_process *rt_processes_sampled(struct rt_processes *processes,
					const struct rt_happening *sampled);
/* Forgets the processes that were gone by @reached. */
void rt_processes_sweep(struct rt_processes *processes, uint64_t reached);
void rt_processes_free(struct rt_processes *processes);
