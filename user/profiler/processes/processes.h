/* SPDX-License-Identifier: MIT */
/*
 * The processes in scope, as they were at the point that the timeline has reached. Side-band
 * records keep them current; where a sample shows that one was missed, /proc repairs the gap.
 */
#pragma once

#include "user/base/map.h"
#include "user/profiler/processes/process.h"
#include "user/profiler/processes/timeline.h"
#include "user/protocol/profiler.h"

struct rt_tables;

/* Set the first four and leave the rest zero. */
struct rt_processes {
	struct rt_modules *modules;
	const struct rt_profiler_config *config;
	rt_timeline *timeline;
	struct rt_rows *rows;
	struct rt_tables *tables; /* may be set later; NULL for frame pointers */
	bool partial; /* perf does not report every change, so look at /proc now and then */
	struct rt_module *kernel, *markers;
	rt_map(struct rt_process) by_pid;
	rt_map(struct rt_module *) libraries; /* references, by the hash of a note, until a sweep */
	int cgroup;			      /* its folder, in that scope */
	uint64_t lost_until;
	const struct rt_sample *latest; /* only to compare, with its time: one may be taken again */
	uint64_t latest_time;
	uint64_t prefetched; /* samples up to this time have asked for their modules */
	uint32_t next_look;
	bool warned;
	bool hides_kernel;
};

/* These follow the timeline. A process that they return holds until the next call. */
struct rt_process *rt_processes_find(struct rt_processes *processes, pid_t pid);
struct rt_process *rt_processes_get(struct rt_processes *processes, pid_t pid);
/* Takes the timeline's next event, if it is no sample. False if it must wait. */
bool rt_processes_apply(struct rt_processes *processes, const struct rt_timeline_event *change);
/* The process that a sample is of, or NULL if memory ran out. */
struct rt_process *rt_processes_sampled(struct rt_processes *processes,
					const struct rt_timeline_event *sampled);
/* Writes the names of generated code that have come since its samples, all up to @time, were. */
void rt_processes_name_late(struct rt_processes *processes, uint64_t time);
/* Asks for the modules of the samples from @from on. */
void rt_processes_prefetch(struct rt_processes *processes, const struct rt_timeline_event *from);

/* These look at the present (survey.c), and add to the timeline, so not during a replay. */
int rt_processes_start(struct rt_processes *processes);
/* Reads all about a process now, as it may be gone or changed by the replay. */
void rt_processes_introduce(struct rt_processes *processes, pid_t pid);
/* Does that if no record will explain a submitted sample. */
void rt_processes_expect(struct rt_processes *processes, const struct rt_sample *sample);
/* Takes the @words of user/unwind/libraries.h that came with @sample. */
void rt_processes_take_libraries(struct rt_processes *processes, const struct rt_sample *sample,
				 const __u64 *notes, size_t words);
void rt_processes_forget_libraries(struct rt_processes *processes);
/* Finds what no record tells of, and forgets the processes that were gone by @reached. */
void rt_processes_sweep(struct rt_processes *processes, uint64_t reached);
void rt_processes_free(struct rt_processes *processes);

/* With no user frames, the leaf is the pc, with which the registers begin. */
static inline bool rt_process_lacks_leaf(const struct rt_process *process,
					 const struct rt_sample *sample)
{
	const __u64 *leaf = sample->frames + sample->kernel_depth +
			    (sample->user_depth ? 0 : rt_sample_user_words(sample));

	return (sample->user_depth || sample->copy_size) &&
	       !rt_mappings_find(&process->mappings, *leaf) &&
	       (rt_address_kind(*leaf) != RT_FRAME_INTERPRETED || !rt_count(&process->interpreted));
}
