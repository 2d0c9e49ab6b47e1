/* SPDX-License-Identifier: MIT */
/* Turns the activities and spans in records into labels, and tells the sampler of them. */
#pragma once

#include "nettrace/write/writer.h"
#include "ring/drain.h"
#include "user/base/map.h"
#include "user/protocol/records/labels.h"
#include "user/session/sources/profile_source.h"

/* A stop's payload is shorter: its duration, and a name that was given at run time. */
#define RT_MAX_STOP (sizeof(uint64_t) + RINGTRACE_MAX_SPAN_NAME + 2)

/* One process's. Zeroed at first. */
struct rt_event_labels {
	struct rt_profile_source *profile;
	bool follows;			  /* the sampler must be told of each move */
	bool moved;			  /* it has been told of one */
	int64_t offset;			  /* of the threads' activities, as the profiler was told */
	struct ring_instant origin;	  /* of the first pass */
	double tick;			  /* in ns */
	struct rt_written_labels *recent; /* by hash, or NULL */
	uint64_t duration;		  /* of the stop that was taken last */
	char stop[RT_MAX_STOP + RING_OVERRUN]; /* and its payload */
	size_t stop_size;
	rt_map(size_t) spans; /* the writer's ids of stop events, to places in @names */
	struct rt_buffer names;
};

/* Also tells the sampler the @offset at which the threads of @pid keep their activities. */
void rt_event_labels_begin_pass(struct rt_event_labels *labels, const struct rt_pass *pass,
				pid_t pid, int64_t offset);
/* Tells a sampler that @follows that the thread is in @activity from @time on. */
void rt_event_labels_move(struct rt_event_labels *labels, uint32_t pid, uint32_t tid, uint64_t time,
			  rt_id activity);
/* None of @pid's threads is in a span from @time on. */
void rt_event_labels_end(struct rt_event_labels *labels, pid_t pid, uint64_t time);

/* Learns the name of the span that @schema, which the writer calls @id, may stop. */
void rt_event_labels_define(struct rt_event_labels *labels, uint32_t id,
			    const struct nt_schema *schema);
/* Moves what @flags announce from the start of @event's payload to its place. False if it lacks. */
bool rt_event_labels_take(struct rt_event_labels *labels, struct nt_writer *writer, uint32_t flags,
			  struct nt_event *event);
/* The name of the span whose stop, of the writer's @schema, was just taken; or NULL. */
const char *rt_event_labels_span(struct rt_event_labels *labels, uint32_t schema);
void rt_event_labels_free(struct rt_event_labels *labels);
