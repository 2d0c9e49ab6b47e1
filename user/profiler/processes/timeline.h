/* SPDX-License-Identifier: MIT */
/* Samples and changes to processes, from every source, waiting to be taken in time order. */
#pragma once

#include "user/profiler/processes/proc_state.h"

/* In the order that they take at equal times. */
enum rt_timeline_event_kind {
	RT_FORKED,
	RT_THREAD_STARTED,
	RT_EXECUTED,
	RT_MAPPED,
	RT_ARGUMENTS, /* what /proc showed soon after the exec of that time */
	RT_COMMAND,   /* the command line of the exec before it */
	RT_THREAD_RENAMED,
	RT_SEEN,   /* in /proc */
	RT_LOADED, /* a library that the sample of that time had, as its process told */
	RT_SAMPLED,
	RT_THREAD_EXITED,
	RT_GONE,
	RT_CHANGES_LOST,
};

struct rt_timeline_event {
	uint64_t time; /* on our CLOCK_MONOTONIC */
	enum rt_timeline_event_kind kind;
	pid_t pid;
	pid_t tid; /* with @cpu, of a side-band record */
	uint32_t cpu;
	union {
		struct rt_sample *sample; /* from malloc() */
		char *command;		  /* likewise */
		struct rt_proc_state *snapshot;
		char name[RT_NAME_SIZE];
		struct {
			pid_t pid, tid;
		} creator;
		uint64_t lost_until;
		struct {
			uint64_t start, end, offset;
			struct rt_module *module; /* a reference */
			uint64_t area;		  /* as in struct rt_mapping */
			uint64_t build_id;	  /* of RT_LOADED: as in its note */
		} mapped;
	};
};

/* A zeroed one is empty. */
typedef rt_vector(struct rt_timeline_event) rt_timeline;

/* Takes over what @event owns, also when it is dropped for want of room. */
bool rt_timeline_add(rt_timeline *timeline, const struct rt_timeline_event *event);
/* Takes a record of bpf/command.h, @time_offset later. */
void rt_timeline_add_command(rt_timeline *timeline, const void *record, size_t size,
			     int64_t time_offset);
/* Empties @from into @timeline. False if some were dropped. */
bool rt_timeline_move(rt_timeline *timeline, rt_timeline *from);
void rt_timeline_sort(rt_timeline *timeline);
void rt_timeline_remove_first(rt_timeline *timeline, size_t count);
void rt_timeline_free(rt_timeline *timeline);
